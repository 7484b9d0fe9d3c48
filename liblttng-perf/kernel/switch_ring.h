/* SPDX-License-Identifier: MIT */
/*
 * Task clock, context switches, preemptions and migrations with no system call. The kernel writes
 * a record each time the thread leaves and regains a CPU; between switches, the task clock runs
 * with the wall clock.
 */
#ifndef KERNEL_SWITCH_RING_H
#define KERNEL_SWITCH_RING_H

#include "base/clock.h"
#include "kernel/event.h"

enum switch_total {
	SWITCH_COUNT,
	SWITCH_PREEMPTIONS,
	SWITCH_PREEMPTED_TIME,
	SWITCH_MIGRATIONS,
	SWITCH_OFF_CPU, /* the task clock is the time less this */
	SWITCH_TOTALS
};

#define SWITCH_BIT(total) (1U << (total))

/* What the records up to head add up to. */
struct switch_state {
	uint64_t head;
	uint64_t totals[SWITCH_TOTALS];
	uint64_t resumed_at; /* the last switch-in */
	uint64_t running; /* the page's time_running then */
	/* The kernel's accounts less our totals, to make up for records that are overwritten. */
	uint64_t preemptions_origin;
	uint64_t migrations_origin;
};

struct switch_ring {
	struct event_mapping mapping;
	struct latch latch;
	struct switch_state states[2];
	unsigned int wanted; /* SWITCH_BITs */
	unsigned int broken; /* totals that have missed something. The reader clears these. */
	unsigned int record_size;
	bool migrations_accounted;
	bool large;
};

/*
 * The self-test sleeps, so a pass is handed on. It holds for one time namespace, because the
 * kernel's records ignore them. Under the process lock.
 */
extern uint32_t switch_ring_proven_in;

/* These two need the process lock. -EPROTO if the kernel does not behave as described. */
int switch_ring_open(struct switch_ring *ring, unsigned int wanted, pid_t tid);
void switch_ring_close(struct switch_ring *ring);

uint64_t switch_ring_catch_up(struct switch_ring *ring, struct thread_clock *clock,
			      struct switch_state *state);
/* For a thread other than the caller, which may be off its CPU. Returns the time. */
uint64_t switch_ring_read_other(struct switch_ring *ring, pid_t tid, struct switch_state *state);

/* Whether the state of this version, which the caller has just read, is up to date. */
INLINE bool switch_ring_stands_still(const struct switch_ring *ring, unsigned int version)
{
	signal_fence();
	return load_relaxed(event_data_head(&ring->mapping)) == ring->states[version & 1].head &&
	       latch_unchanged(&ring->latch, version);
}

/* Fills state's head and totals, and returns the time for which they hold. */
INLINE uint64_t switch_ring_read(struct switch_ring *ring, struct thread_clock *clock,
				 struct switch_state *state)
{
	unsigned int version = latch_begin(&ring->latch);
	const struct switch_state *current = &ring->states[version & 1];
	uint64_t now = clock_now(clock);

	state->head = current->head;
	for (size_t i = 0; i < SWITCH_TOTALS; i++)
		state->totals[i] = current->totals[i];
	/* After the clock: if the head has not moved by now, no switch came before that time. */
	if (likely(switch_ring_stands_still(ring, version)))
		return now;
	return switch_ring_catch_up(ring, clock, state);
}

#endif
