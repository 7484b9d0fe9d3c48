/* SPDX-License-Identifier: MIT */
/* Gets the library into a program. Results are for g_free(). */
#ifndef COMMAND_PRELOAD_H
#define COMMAND_PRELOAD_H

#include "base/compiler.h"

/* In the build tree, beside this program in its prefix, or where it was configured to go. */
char *library_path(bool with_libc_wrappers);
/* Adds it to LD_PRELOAD. Returns false after a complaint. */
bool preload_library(bool with_libc_wrappers);
/* Why the loader would not preload anything into this program, or NULL. */
const char *preload_obstacle(const char *program);

#endif
