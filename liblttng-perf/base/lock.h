/* SPDX-License-Identifier: MIT */
/*
 * A mutex that its owner, or a signal handler on the owner's thread, may take again. It is held
 * under a shield. Zeroed memory is an unlocked one, which is how a forked child gets its own.
 */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include "base/shield.h"

struct lock {
	uint32_t word;
	unsigned int depth;
	const void *owner;
};

void lock_acquire(struct lock *lock, struct shield *shield);
void lock_release(struct lock *lock, const struct shield *shield);

#endif
