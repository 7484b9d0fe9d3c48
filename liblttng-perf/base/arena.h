/* SPDX-License-Identifier: MIT */
/* Memory that is safe to get in a signal handler or inside malloc. It takes the process lock. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/compiler.h"

/* Zeroed and aligned to a cache line. NULL if memory has run out or size is over 128 KiB. */
void *arena_allocate(size_t size);
void arena_free(void *block, size_t size);

#endif
