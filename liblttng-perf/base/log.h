/* SPDX-License-Identifier: MIT */
/* Messages on the program's standard error. Safe in signal handlers. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/compiler.h"

enum log_level {
	LOG_QUIET,
	LOG_WARN,
	LOG_DEBUG
};

/* Nothing is logged before this. It notes which file standard error is, and writes to no other. */
void log_start(enum log_level level);
void log_lines(enum log_level level, const char *lines);
PRINTF_LIKE(2, 3) void log_printf(enum log_level level, const char *format, ...);

/* strerror() without the locale, which may allocate. */
const char *error_text(int error);

#endif
