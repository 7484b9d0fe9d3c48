/* SPDX-License-Identifier: MIT */
/*
 * When main ends by pthread_exit(), glibc exits with the last thread. LTTng's threads never end, so
 * one of ours waits for the program's and exits in glibc's place.
 */
#include <pthread.h>
#include <stdlib.h>

#include "base/sys.h"
#include "kernel/usage.h"
#include "tracer/forward.h"

#define LOOK_INTERVAL (20 * MILLISECOND)

/* LTTng has two threads, and starts two more in a forked child. */
static struct {
	uint64_t generation;
	pid_t tid;
} lttng_threads[4];
static unsigned int lttng_threads_started;

void forward_note_lttng_thread(void)
{
	unsigned int place = add_relaxed(&lttng_threads_started, 1) % ARRAY_SIZE(lttng_threads);

	store_relaxed(&lttng_threads[place].tid, sys_gettid());
	store_release(&lttng_threads[place].generation, process_generation());
}

static bool program_has_threads(void)
{
	uint64_t threads, others = 1; /* the caller */

	if (!usage_threads_after_main(&threads))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(lttng_threads); i++)
		others += process_owns(load_acquire(&lttng_threads[i].generation)) &&
			  !sys_thread_is_gone(load_relaxed(&lttng_threads[i].tid));
	return threads > others;
}

/* It inherits the shield's mask, so it takes none of the program's signals until the end. */
static void *exit_after_the_last(void *unused)
{
	sigset_t none;

	(void)unused;
	while (program_has_threads())
		sys_sleep(LOOK_INTERVAL);
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	exit(0);
}

void forward_outlive_main(void)
{
	pthread_t waiter;

	pthread_create(&waiter, NULL, exit_after_the_last, NULL);
}
