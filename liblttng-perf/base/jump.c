/* SPDX-License-Identifier: MIT */
#include "base/jump.h"

#include <setjmp.h>
#include <signal.h>

#include "base/sys.h"

/* glibc saves the stack pointer xor a secret, and on x86-64 rotates it. */
#if defined(__x86_64__)
#define HIDDEN_STACK(words) ((words)[6] >> 17 | (words)[6] << 47)
#define READ_STACK "mov %%rsp, %0"
#elif defined(__aarch64__)
#define HIDDEN_STACK(words) ((words)[13])
#define READ_STACK "mov %0, sp"
#elif defined(__arm__)
#define HIDDEN_STACK(words) ((words)[0])
#define READ_STACK "mov %0, sp"
#endif

#ifdef HIDDEN_STACK
typedef uintptr_t __attribute__((may_alias)) saved_word;

static uintptr_t secret;

void jump_prepare(void)
{
	uintptr_t stack;
	jmp_buf known;

	(void)_setjmp(known);
	__asm__ volatile(READ_STACK : "=r"(stack) : "m"(known));
	secret = HIDDEN_STACK((saved_word *)known) ^ stack;
}

bool jump_leaves(const void *target, uintptr_t frame)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0),
		  there = HIDDEN_STACK((const saved_word *)target) ^ secret;
	stack_t alternate = { .ss_flags = 0 };

	/* A target below us is on another stack. */
	if (there < here)
		return true;
	if (here < frame)
		return frame <= there;
	/* We are on a signal stack above the frame, and the target may be above both. */
	sys(SYS_sigaltstack, NULL, &alternate);
	return alternate.ss_flags & SS_ONSTACK &&
	       there - (uintptr_t)alternate.ss_sp >= alternate.ss_size;
}
#else
void jump_prepare(void)
{
}

bool jump_leaves(const void *target, uintptr_t frame)
{
	(void)target;
	(void)frame;
	return true;
}
#endif
