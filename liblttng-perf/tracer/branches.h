/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_BRANCHES: the choice of a source, and the one for -fsanitize-coverage=trace-pc. */
#ifndef TRACER_BRANCHES_H
#define TRACER_BRANCHES_H

#include "base/text.h"

/* At start-up: tests the sources in turn, and settles the setting on one or on "off". */
void branches_configure(struct text *problems);

/* Sends the calling thread's next block through the checks that the others skip. */
void branches_detour(void);

/* In a forked child, lets a block that a signal handler has interrupted finish harmlessly. */
void branches_after_fork(void);

#endif
