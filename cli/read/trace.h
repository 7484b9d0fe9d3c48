/* SPDX-License-Identifier: MIT */
/* Reads a whole trace, finished, killed or still being written, into a profile. */
#ifndef READ_TRACE_H
#define READ_TRACE_H

#include "profile/profile.h"

typedef void progress_fn(uint64_t bytes_read, uint64_t bytes_in_all);

/*
 * Reads what can be read, and notes the rest in the profile's problems. Returns false, with the
 * reason among them, if there was nothing. progress may be NULL.
 */
bool trace_read(const char *trace, struct profile *profile, progress_fn *progress);

#endif
