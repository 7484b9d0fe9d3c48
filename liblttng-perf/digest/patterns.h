/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_INCLUDE and LTTNG_PERF_EXCLUDE. Both calls are safe in signal handlers. */
#ifndef DIGEST_PATTERNS_H
#define DIGEST_PATTERNS_H

#include "base/settings.h"
#include "store/summary.h"

bool patterns_exclude_name(const struct settings *settings, const char *name);

/* Looks the function up in its object's file. object may be NULL. */
bool patterns_exclude_function(const struct settings *settings, const struct summary_object *object,
			       uint64_t address);

#endif
