/* SPDX-License-Identifier: MIT */
/*
 * The one way in for a probe's event. Most events find that no page fault and no switch has
 * happened since the last one; those take the quick path here, and the rest emit_slowly().
 */
#ifndef TRACER_EMIT_H
#define TRACER_EMIT_H

#include "tracer/private.h"
#include "tracer/state.h"

/* It takes the event's parts, so that the quick path can keep them in registers and jump here. */
void emit_slowly(enum event_id id, uint64_t first, uint64_t second, uint64_t third,
		 const char *text, size_t text_length);
/* The quick path of a thread that has a digest: a function for each event that comes by the
 * million. */
#define FOR_EACH_SPAN_EVENT(X)  \
	X(EVENT_FUNCTION_ENTRY) \
	X(EVENT_FUNCTION_EXIT)  \
	X(EVENT_REGION_BEGIN) X(EVENT_REGION_END) X(EVENT_CALL_ENTRY) X(EVENT_CALL_EXIT)
#define DIGESTED(id)                                                                          \
	void digested_##id(uint64_t first, uint64_t second, uint64_t third, const char *text, \
			   size_t text_length, struct traced_thread *thread)
#define DECLARE_DIGESTED(id) DIGESTED(id);
FOR_EACH_SPAN_EVENT(DECLARE_DIGESTED)

void emit_calibration(struct traced_thread *thread);

/* Writes what a digest passes on, with counters that were read earlier. */
void emit_given(struct traced_thread *out, const struct event *event, const struct sample *sample);
/* After a quick record that a signal handler interrupted, or that faulted on the ring's page. */
void emit_finish_slowly(struct traced_thread *thread, bool committed, uint64_t end);

INLINE uint64_t quick_prefix_size(const struct quick_path *quick, const struct event *event)
{
	return may_be_steady(event->id) ? COMPACT_HEADER_SIZE : quick->prefix_size;
}

/* Most names are short, and a call of memcpy() would cost as much as the rest of the record. */
INLINE void copy_text(char *out, const char *text, size_t length)
{
	if (unlikely(length > 32)) {
		memcpy(out, text, length);
	} else if (length >= 16) {
		memcpy(out, text, 16);
		memcpy(out + length - 16, text + length - 16, 16);
	} else if (length >= 8) {
		memcpy(out, text, 8);
		memcpy(out + length - 8, text + length - 8, 8);
	} else if (length >= 4) {
		memcpy(out, text, 4);
		memcpy(out + length - 4, text + length - 4, 4);
	} else if (length) {
		out[0] = text[0];
		out[length / 2] = text[length / 2];
		out[length - 1] = text[length - 1];
	}
	out[length] = '\0';
}

/* No store may leave the record: a signal handler's record may follow it already. */
INLINE void store_quick_record(const struct quick_path *quick, char *out, const struct event *event,
			       uint64_t now, uint64_t elapsed)
{
	if (!may_be_steady(event->id)) {
		put_le(out + quick->constants[0].offset, quick->constants[0].value, 4);
		put_le(out + quick->constants[1].offset, quick->constants[1].value, 4);
		put_le(out + quick->task_clock.offset, elapsed << 8 | quick->task_clock.value, 4);
	}
	put_le(out, compact_header(event->id | (may_be_steady(event->id) ? RECORD_STEADY : 0), now),
	       COMPACT_HEADER_SIZE);

	out += quick_prefix_size(quick, event);
	FOR_EACH_NUMBER(i)
	{
		size_t size = number_size(number_type_of(event->id, i), false);

		put_le(out, event->numbers[i], size);
		out += size;
	}
	if (text_size(event))
		copy_text(out, event->text, event->text_length);
}

INLINE bool objects_are_announced(const struct traced_thread *thread, const struct event *event)
{
	FOR_EACH_NUMBER(i)
	if (number_type_of(event->id, i) == NUMBER_CODE &&
	    !objects_hot(&thread->objects, event->numbers[i]))
		return false;
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): see emit.c */
INLINE bool emit_quickly(struct traced_thread *thread, const struct event *event)
{
	const struct quick_path *quick = &thread->quick;
	struct ring *ring = thread->ring;
	uint64_t fault_head, position, end, now, elapsed;
	bool committed;

	/* The epoch first: in a forked child, the rings that the other checks read are gone. */
	if (unlikely(quick->epoch != load_relaxed(quick->epoch_now) ||
		     load_relaxed(&ring->writer) || !numbers_fit_compact(event)))
		return false;
	signal_fence();
	/* Before our first store, so that a fault on it counts as ours. */
	fault_head = load_relaxed(quick->fault_head_now);
	signal_fence();
	store_relaxed(&ring->writer, THIS_FRAME());
	signal_fence();

	position = ring->continues_at;
	end = position + quick_prefix_size(quick, event) + compact_numbers_size(event->id) +
	      text_size(event);
	if (unlikely(fault_head != quick->fault_head || end > quick->limit ||
		     !objects_are_announced(thread, event) || !anchor_time(&quick->anchor, &now)))
		goto give_up;
	elapsed = now - thread->previous.time;
	/* After the clock: see switch_ring_read(). */
	signal_fence();
	if (unlikely(load_relaxed(quick->switch_head_now) != quick->switch_head ||
		     elapsed >> (8 * TASK_CLOCK_WIDTH - 1) ||
		     !ring_reserve(ring, position, end - position)))
		goto give_up;

	store_quick_record(quick, (char *)(uintptr_t)(quick->lap_origin + position), event, now,
			   elapsed);
	thread->previous.time = now;
	committed = ring_commit_outermost(ring, position, end, now);
	if (unlikely(!ring_let_go(ring, end) || !committed ||
		     load_relaxed(quick->fault_head_now) != quick->fault_head))
		emit_finish_slowly(thread, committed, end);
	return true;

give_up:
	/* Whatever a signal handler has left meanwhile, emit_slowly() publishes. */
	signal_fence();
	store_relaxed(&ring->writer, 0);
	signal_fence();
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): see emit.c */
INLINE void emit(const struct event *event)
{
	struct traced_thread *thread = traced_self;
	const uint64_t *numbers = event->numbers;

#define TRY_DIGEST(which)                                                         \
	if (event->id == (which) && thread && thread->digest) {                   \
		digested_##which(numbers[0], numbers[1], numbers[2], event->text, \
				 event->text_length, thread);                     \
		return;                                                           \
	}
	if (likely(thread && emit_quickly(thread, event)))
		return;
	FOR_EACH_SPAN_EVENT(TRY_DIGEST)
	emit_slowly(event->id, numbers[0], numbers[1], numbers[2], event->text, event->text_length);
}

#endif
