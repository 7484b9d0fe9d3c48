/* SPDX-License-Identifier: MIT */
/* What the core library exports for its add-on libraries. It is no public interface. */
#ifndef TRACER_PRIVATE_H
#define TRACER_PRIVATE_H

#include <signal.h>
#include <sys/types.h>

#include "base/settings.h"

/* KIND_BITs of what is traced. All are set until the settings have been read. */
extern EXPORTED unsigned int lttng_perf_private_kinds;

INLINE bool kind_is_traced(enum span_kind kind)
{
	return load_relaxed(&lttng_perf_private_kinds) & KIND_BIT(kind);
}

/* None of these changes errno. */
EXPORTED void lttng_perf_private_function_entry(void *function, void *call_site);
EXPORTED void lttng_perf_private_function_exit(void *function);
EXPORTED void lttng_perf_private_call_entry(unsigned int call, const void *call_site);
EXPORTED void lttng_perf_private_call_exit(unsigned int call);

/*
 * The life of threads and processes. Both libraries may wrap the same libc call, so each of these
 * is harmless when repeated.
 */
struct thread_start {
	void *(*routine)(void *);
	void *argument;
};

/* Replaces start with one that begins the thread's trace. If no thread comes of it, cancel. */
EXPORTED bool lttng_perf_private_wrap_thread(struct thread_start *start);
EXPORTED void lttng_perf_private_cancel_thread(const struct thread_start *start);

EXPORTED void lttng_perf_private_in_fork_child(void);
/* Bracket a fork, for LTTng-UST. The state starts zeroed. */
struct fork_state {
	const struct event_sink *sink;
	sigset_t signals;
};

EXPORTED void lttng_perf_private_before_fork(struct fork_state *state);
EXPORTED void lttng_perf_private_after_fork(struct fork_state *state);

/* Before any other fork handlers are registered: registers LTTng-UST's. */
typedef int register_atfork_fn(void (*before)(void), void (*parent)(void), void (*child)(void),
			       void *object);
EXPORTED void lttng_perf_private_lead_fork_handlers(register_atfork_fn *add);

/* A task that shares the caller's memory is about to start, until exec or for good. */
EXPORTED void lttng_perf_private_before_shared_child(bool for_good);
EXPORTED void lttng_perf_private_before_exec(void);
EXPORTED void lttng_perf_private_before_exit(void);
EXPORTED void lttng_perf_private_before_user_change(uid_t user);
EXPORTED void lttng_perf_private_before_jump(const void *target);
/* The program has switched all of the calling thread's perf events off or on, ours too. */
EXPORTED void lttng_perf_private_perf_events_enabled(bool enabled);
/* Brackets dlclose, with 1 and then -1. */
EXPORTED void lttng_perf_private_unloading(int change);

/*
 * These two are the add-ons', and NULL if they are not loaded. The first finds what the libc
 * add-on's wrappers stand in front of, ahead of its constructors.
 */
EXPORTED __attribute__((weak)) void lttng_perf_add_on_resolve(void);
extern EXPORTED __attribute__((weak)) const bool lttng_perf_add_on_ust;

/* Whether known branches come out as they should. It is for `doctor` too. */
EXPORTED bool lttng_perf_private_test_software_branches(void);

#endif
