/* SPDX-License-Identifier: MIT */
#include "base/jump.h"

#include <setjmp.h>

#include "base/nest.h"

/* glibc saves the stack pointer xor a secret, and on x86-64 rotates it. */
#if defined(__x86_64__)
#define HIDDEN_STACK(words) ((words)[6] >> 17 | (words)[6] << 47)
#elif defined(__aarch64__)
#define HIDDEN_STACK(words) ((words)[13])
#elif defined(__arm__)
#define HIDDEN_STACK(words) ((words)[0])
#endif

#ifdef HIDDEN_STACK
typedef uintptr_t __attribute__((may_alias)) saved_word;

static NOINLINE uintptr_t callers_stack(void)
{
	return THIS_FRAME();
}

bool jump_leaves(const void *target, uintptr_t frame)
{
	uintptr_t here, there;
	jmp_buf known;

	/* A jmp_buf of our own cancels the secret. */
	(void)_setjmp(known);
	here = callers_stack();
	there = HIDDEN_STACK((const saved_word *)target) ^ HIDDEN_STACK((saved_word *)known) ^ here;
	/* A target below us is on another stack. */
	return there < here || (here < frame && frame <= there);
}
#else
bool jump_leaves(const void *target, uintptr_t frame)
{
	(void)target;
	(void)frame;
	return true;
}
#endif
