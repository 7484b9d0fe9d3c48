/* SPDX-License-Identifier: MIT */
/* Shares a thread's state with its own signal handlers, with no lock and no system call. */
#ifndef BASE_NEST_H
#define BASE_NEST_H

#include "base/compiler.h"

/* A claim holds the stack address of the code that is changing the state, or 0. */
#define THIS_FRAME() ((uintptr_t)__builtin_dwarf_cfa())

/* Whether the code at holder was left by longjmp, rather than interrupted by the caller. */
bool nest_abandoned(uintptr_t holder, uintptr_t frame);
/* The same, but it may miss a jump, and never mistakes a handler on a stack that we cannot see. */
bool nest_surely_abandoned(uintptr_t holder, uintptr_t frame);

/*
 * A latch guards two copies of some state. Readers use the current copy and check that the
 * version stood still. An update goes to the other copy, so an interrupted one harms nobody.
 */
struct latch {
	unsigned int version;
	uintptr_t claim;
};

INLINE unsigned int latch_begin(const struct latch *latch)
{
	return load_acquire(&latch->version); /* pairs with the release in latch_update() */
}

INLINE bool latch_unchanged(const struct latch *latch, unsigned int version)
{
	signal_fence();
	return load_relaxed(&latch->version) == version;
}

/* Copies the current state out, from any thread. size is one copy's, in whole 64-bit words. */
unsigned int latch_read(const struct latch *latch, const void *copies, void *state, size_t size);

/*
 * Makes state current. It does nothing if the latch has moved past version, or if the caller has
 * interrupted another update: the state is a cache, which the next reader works out again.
 */
void latch_update(struct latch *latch, unsigned int version, void *copies, const void *state,
		  size_t size);

#endif
