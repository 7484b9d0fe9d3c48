/* SPDX-License-Identifier: MIT */
#include "base/shield.h"

#include <errno.h>
#include <pthread.h>

#include "base/sys.h"

THREAD_LOCAL unsigned int shield_depth;

void shield_raise(struct shield *shield)
{
	static const int synchronous[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	shield->saved_errno = errno;
	if (!shield_depth) {
		sigset_t blocked;

		/* Disabling is not enough: a cancel signal that is on its way ignores the state. */
		pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &shield->cancel_type);
		sigfillset(&blocked);
		for (size_t i = 0; i < ARRAY_SIZE(synchronous); i++)
			sigdelset(&blocked, synchronous[i]);
		pthread_sigmask(SIG_BLOCK, &blocked, &shield->signals);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield->cancel_state);
	}
	shield_depth++;
	signal_fence();
}

void shield_lower(const struct shield *shield)
{
	signal_fence();
	errno = shield->saved_errno;
	if (--shield_depth)
		return;
	/* In this order, since a handler or a cancel may never return. */
	pthread_setcancelstate(shield->cancel_state, NULL);
	/* glibc's call would open its own two signals, and its timer thread needs one blocked. */
	sys(SYS_rt_sigprocmask, SIG_SETMASK, &shield->signals, NULL, _NSIG / 8);
	pthread_setcanceltype(shield->cancel_type, NULL);
}
