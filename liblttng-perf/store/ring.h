/* SPDX-License-Identifier: MIT */
/*
 * The writing side of a thread's ring. Only that thread and its signal handlers write, with no
 * lock: a writer reserves space by moving `reserve`, and a handler that interrupts it reserves
 * after it. Only the outermost writer publishes the head, for itself and for those nested in it.
 *
 * tests/stress/ring.pml models this file.
 */
#ifndef STORE_RING_H
#define STORE_RING_H

#include <urcu/list.h>

#include "base/descriptor.h"
#include "base/lock.h"
#include "base/nest.h"
#include "store/mapped_file.h"
#include "store/ring_file.h"

#define NO_POSITION UINT64_MAX

struct ring {
	uintptr_t writer; /* the outermost writer's claim: see nest.h */
	uint64_t reserve;
	/* The end of the last outermost record. Only a record that starts here may be compact. */
	uint64_t continues_at;
	uint64_t mask;
	char *data;
	struct ring_file *file;

	uintptr_t suspect; /* a claim that longjmp has abandoned */
	uint64_t nested_depth;
	uint64_t nested_latest; /* the end of the last nested record, whole or not */
	/* Counts of the program's nested events: written, before nested_end, and before head. */
	uint64_t nested_written;
	uint64_t nested_whole;
	uint64_t nested_published;
	uint64_t lost_reported;

	/*
	 * Guards closing packets, draining and what follows, against the thread that ends the
	 * process. Nests inside the process lock.
	 */
	struct lock lock;
	uint64_t generation;
	uint64_t capacity;
	uint64_t paid_until; /* the size cap has been charged up to this position */
	uint64_t retry_at; /* after a failed drain */
	bool may_grow;
	bool is_queue; /* it has no file, and its writer empties it */
	bool announced;
	bool process_ending;
	struct mapped_file backing;
	struct file_name stream_name;
	struct file_identity stream_identity;
	struct cds_list_head link;
};

/* Starts writing. Returns whether the caller is the outermost writer. */
bool ring_enter(struct ring *ring, uintptr_t frame);
/* For a caller that will never return to a writer that it interrupted. */
void ring_take_over(struct ring *ring, uintptr_t frame);
void ring_leave_nested(struct ring *ring);

/* For longjmp: notes whether it abandons a writer that the caller has interrupted. */
void ring_before_jump(struct ring *ring, const void *target);

/* Where the next record goes. Read the time after this, and the records are in time order. */
uint64_t ring_position(struct ring *ring, bool outermost);
uint64_t ring_latest_time(const struct ring *ring);
void ring_copy(struct ring *ring, uint64_t position, const void *bytes, size_t size);
/* Takes now the page fault that a record of this size would. */
void ring_touch_ahead(struct ring *ring, size_t size);
void ring_commit_nested(struct ring *ring, uint64_t end, uint64_t time, bool is_programs);
void ring_lose(struct ring *ring);

/* For the outermost writer: publishes what nested writers have left, and lets go again. */
void ring_publish_and_leave(struct ring *ring, uintptr_t frame);

/* Fails if a signal handler has written since position was read. */
INLINE bool ring_reserve(struct ring *ring, uint64_t position, size_t size)
{
	return local_compare_swap(&ring->reserve, position, position + size);
}

/* Fails if a signal handler took the caller for abandoned, and has stepped over its record. */
INLINE bool ring_commit_outermost(struct ring *ring, uint64_t position, uint64_t end, uint64_t time)
{
	struct ring_file *file = ring->file;

	signal_fence();
	ring->continues_at = end;
	store_relaxed(&file->time, time);
	/* Releases the record and the time, to the acquire in ring_flush(). */
	return local_compare_swap(&file->head, position, end);
}

/* After a failed commit. The program's event is counted as lost; write any other again. */
void ring_overtaken(struct ring *ring, bool is_programs);

/* Gives up the claim. If it fails, there is more than `published`: see ring_publish_and_leave(). */
INLINE bool ring_let_go(struct ring *ring, uint64_t published)
{
	signal_fence();
	store_relaxed(&ring->writer, 0);
	/* After letting go: a handler that comes later is outermost, and publishes for itself. */
	signal_fence();
	return load_relaxed(&ring->reserve) == published;
}

#endif
