/* SPDX-License-Identifier: MIT */
/* The beginning and the end of a thread's trace. */
#ifndef TRACER_THREAD_H
#define TRACER_THREAD_H

#include "tracer/write.h"

INLINE struct traced_thread *traced_thread_self(void)
{
	return thread_self() ? thread_record->traced : NULL;
}

/* Gives the caller counters and a ring. NULL, after a warning, if it cannot have them. */
struct traced_thread *traced_thread_attach(void);

/*
 * For a forked child: starts counting, and leaves the files to its first event or its end, since
 * most children exec at once.
 */
void traced_thread_begin_early(void);
/* When the caller began early, or 0 if it did not or has attached since. */
uint64_t traced_thread_early_since(void);

/* Writes the caller's totals, with each estimate's final coverage. More events may follow. */
void traced_thread_write_end(struct writer *writer);
/* Writes the totals of another thread into the caller's stream. Needs the process lock. */
void traced_thread_write_other_end(struct writer *writer, struct traced_thread *other);

#endif
