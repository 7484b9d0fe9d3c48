/* SPDX-License-Identifier: MIT */
#include "base/nest.h"

#include <signal.h>

#include "base/sys.h"

/* No signal frame is smaller: it holds at least the general and floating-point registers. */
#define SIGNAL_FRAME_MIN 768

typedef uint64_t __attribute__((may_alias)) state_word;

bool nest_abandoned(uintptr_t holder, uintptr_t frame)
{
	stack_t alternate = { .ss_flags = SS_ONSTACK };

	if (frame + SIGNAL_FRAME_MIN < holder)
		return false;
	/* We are not below the holder, so we can only have interrupted it from another stack. */
	sys(SYS_sigaltstack, NULL, &alternate);
	return !(alternate.ss_flags & SS_ONSTACK) ||
	       holder - (uintptr_t)alternate.ss_sp < alternate.ss_size;
}

bool nest_surely_abandoned(uintptr_t holder, uintptr_t frame)
{
	/* So near, the caller stands where the holder's frames or its signal's would be. */
	return frame + SIGNAL_FRAME_MIN >= holder && frame <= holder + SIGNAL_FRAME_MIN;
}

unsigned int latch_read(const struct latch *latch, const void *copies, void *state, size_t size)
{
	size_t words = size / sizeof(state_word);
	unsigned int version;

	do {
		version = latch_begin(latch);
		for (size_t i = 0; i < words; i++)
			((state_word *)state)[i] = load_acquire((const state_word *)copies +
								(version & 1) * words + i);
	} while (!latch_unchanged(latch, version));
	return version;
}

void latch_update(struct latch *latch, unsigned int version, void *copies, const void *state,
		  size_t size)
{
	size_t words = size / sizeof(state_word);
	uintptr_t holder = load_relaxed(&latch->claim);

	if (holder && !nest_abandoned(holder, THIS_FRAME()))
		return;
	store_relaxed(&latch->claim, THIS_FRAME());
	if (latch_unchanged(latch, version)) {
		/* Release: a reader that sees one of these words also sees that it must retry. */
		for (size_t i = 0; i < words; i++)
			store_release((state_word *)copies + (~version & 1) * words + i,
				      ((const state_word *)state)[i]);
		store_release(&latch->version, version + 1);
	}
	signal_fence();
	store_relaxed(&latch->claim, 0);
}
