/* SPDX-License-Identifier: MIT */
/*
 * LTTng-UST's fork protocol, in two parts. The wrapper takes its locks before any fork handler has
 * locked an allocator. Its registry of threads is locked only inside all handlers, since one may
 * wait for a thread to end.
 */
#include <errno.h>

#include "tracer/forward.h"
#include "tracer/private.h"

static THREAD_LOCAL const struct fork_protocol *forking;
/* In a new namespace, the child may have its parent's pid. */
static THREAD_LOCAL bool in_child;

void lttng_perf_private_before_fork(struct fork_state *state)
{
	const struct event_sink *sink = forward_sink();

	if (!sink || !sink->fork || forking || shield_depth)
		return;
	*state = (struct fork_state){ .sink = sink };
	in_child = false;
	forking = sink->fork;
	forking->before(&state->signals);
	forking->unlock_threads_in_parent();
}

static void last_before(void)
{
	if (forking)
		forking->lock_threads();
}

static void first_in_parent(void)
{
	if (forking)
		forking->unlock_threads_in_parent();
}

/* LTTng is about to free and remake its buffers, so the child's events must wait. */
static void first_in_child(void)
{
	if (!forking)
		return;
	in_child = true;
	forking->unlock_threads_in_child();
	forward_set_sink(NULL);
}

void lttng_perf_private_after_fork(struct fork_state *state)
{
	int saved_errno = errno;

	if (!state->sink)
		return;
	forking->lock_threads();
	if (!in_child) {
		forking->after_in_parent(&state->signals);
	} else {
		forking->after_in_child(&state->signals);
		forward_set_sink(state->sink);
	}
	forking = NULL;
	errno = saved_errno;
}

void lttng_perf_private_lead_fork_handlers(register_atfork_fn *add)
{
	static bool added;

	if (!__atomic_exchange_n(&added, true, __ATOMIC_RELAXED))
		add(last_before, first_in_parent, first_in_child, NULL);
}
