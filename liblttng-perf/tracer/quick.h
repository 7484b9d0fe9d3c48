/* SPDX-License-Identifier: MIT */
/* Works out, ahead of time, all that the quick path in emit.h needs. */
#ifndef TRACER_QUICK_H
#define TRACER_QUICK_H

#include "kernel/fault_ring.h"
#include "tracer/write.h"

void quick_path_prepare(struct traced_thread *thread);
/* Lets the next events take the quick path, unless something else is pending. */
void quick_path_allow(const struct writer *writer);

/* The same for the writer of what a digest passes on, after each of its slow records. */
void quick_path_follow(struct traced_thread *out, bool stored);

/* Since the last slow event. */
INLINE uint64_t quick_path_faults(const struct quick_path *quick)
{
	return faults_at(load_relaxed(quick->fault_head_now) - quick->fault_head);
}

#endif
