/* SPDX-License-Identifier: MIT */
/*
 * A shield covers the library's slow work: signals wait, cancellation is off and errno is kept,
 * all until the outermost shield is lowered.
 *
 * Signals that an instruction or seccomp raises stay open, because the kernel kills a thread that
 * has them blocked. Their handlers may raise the shield again.
 */
#ifndef BASE_SHIELD_H
#define BASE_SHIELD_H

#include <signal.h>

#include "base/compiler.h"

struct shield {
	sigset_t signals;
	int cancel_state;
	int cancel_type;
	int saved_errno;
};

extern THREAD_LOCAL unsigned int shield_depth;

void shield_raise(struct shield *shield);
void shield_lower(const struct shield *shield);

#endif
