/* SPDX-License-Identifier: MIT */
/*
 * Counts page faults with no system call. The event samples every fault with no sample fields, so
 * the kernel adds one bare 8-byte header to the ring for each, and the ring's head is the count.
 */
#ifndef KERNEL_FAULT_RING_H
#define KERNEL_FAULT_RING_H

#include "kernel/event.h"

/* Needs a shield. -EPROTO if the kernel does not behave as described. */
int fault_ring_open(struct event_mapping *ring, const struct event_code *code, pid_t tid);

#define FAULT_RECORD_SHIFT 3

INLINE uint64_t faults_at(uint64_t head)
{
	return head >> FAULT_RECORD_SHIFT;
}

INLINE uint64_t fault_ring_count(const struct event_mapping *ring)
{
	return faults_at(load_relaxed(event_data_head(ring)));
}

#endif
