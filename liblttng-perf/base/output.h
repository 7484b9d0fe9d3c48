/* SPDX-License-Identifier: MIT */
/* Where a trace goes. */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include "base/text.h"

/* The absolute form of `named`, or of lttng-perf-PROGRAM-DATE-TIME if that is NULL. */
void output_path(const char *named, const char *program, struct text *path);

#endif
