/* SPDX-License-Identifier: MIT */
/* Tells where a longjmp is going. */
#ifndef BASE_JUMP_H
#define BASE_JUMP_H

#include "base/compiler.h"

/* Once, at start-up. */
void jump_prepare(void);

/*
 * Whether a jump to this jmp_buf leaves the code whose frame a signal handler has interrupted,
 * rather than staying inside the handler. Where a jmp_buf's layout is not known, it says yes.
 */
bool jump_leaves(const void *target, uintptr_t frame);

#endif
