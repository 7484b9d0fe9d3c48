/* SPDX-License-Identifier: MIT */
#include "base/lock.h"

#include <linux/futex.h>

#include "base/sys.h"

/* A futex, because pthread_mutex_lock() is a call that we and the sanitizers wrap. */
enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

/* The address of a thread-local names the thread, and is the same in a forked child. */
static const void *this_thread(void)
{
	return &shield_depth;
}

void lock_acquire(struct lock *lock, struct shield *shield)
{
	uint32_t expected = UNLOCKED;

	shield_raise(shield);
	if (load_relaxed(&lock->owner) != this_thread()) {
		if (!compare_swap(&lock->word, &expected, LOCKED))
			while (__atomic_exchange_n(&lock->word, CONTENDED, __ATOMIC_ACQUIRE))
				sys(SYS_futex, &lock->word, FUTEX_WAIT_PRIVATE, CONTENDED);
		store_relaxed(&lock->owner, this_thread());
	}
	lock->depth++;
}

void lock_release(struct lock *lock, const struct shield *shield)
{
	/* The depth is 0 already in a child that was forked under the lock. */
	if (lock->depth && !--lock->depth) {
		store_relaxed(&lock->owner, NULL);
		if (__atomic_exchange_n(&lock->word, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
			sys(SYS_futex, &lock->word, FUTEX_WAKE_PRIVATE, 1);
	}
	shield_lower(shield);
}
