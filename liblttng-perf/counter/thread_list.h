/* SPDX-License-Identifier: MIT */
/*
 * Keeps each thread_fields on its thread's list and its context's, so that the end of either frees
 * it. The process lock guards changes. A thread looks through its own list with no lock, as an RCU
 * reader.
 *
 * Nobody waits for a grace period. A list has one reader, its thread, so destroying a context
 * closes and unlinks the node and leaves its memory to that thread, which frees it when it is not
 * in the middle of a walk.
 */
#ifndef COUNTER_THREAD_LIST_H
#define COUNTER_THREAD_LIST_H

#include "counter/thread_fields.h"

/* The caller's fields, or NULL. Both are async-signal-safe; only the second opens them. */
struct thread_fields *thread_fields_find(const struct lttng_perf_context *context);
struct thread_fields *thread_fields_get(struct lttng_perf_context *context);

/* Closes everything that any thread has opened for the context. */
void thread_fields_release_all(struct lttng_perf_context *context);

/* Marks the caller's fields while the program has their events switched off. */
void thread_list_set_disabled(bool disabled);

/* In a forked child, on the thread that forked: see thread_fields_fill_holes(). */
void thread_list_after_fork(void);

#endif
