/* SPDX-License-Identifier: MIT */
/* Work whose counts are known without perf_event, for `doctor` to check the counters against. */
#ifndef COMMAND_PLANTED_H
#define COMMAND_PLANTED_H

#include "base/compiler.h"

struct expectation {
	uint64_t least, most;
	const char *skipped; /* why the work could not be done here, or NULL */
};

struct planted_work {
	const char *counter;
	const char *description;
	/* Calls measure(argument) just before the work and just after it. */
	struct expectation (*run)(void (*measure)(void *), void *argument);
};

/* Ends with a NULL counter. */
extern const struct planted_work planted_works[];

#endif
