/* SPDX-License-Identifier: MIT */
/* A record for which only the task clock has moved since the one before. */
#ifndef TRACER_QUICK_RECORD_H
#define TRACER_QUICK_RECORD_H

#include "tracer/state.h"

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
	FOR_EACH_NUMBER(i) {
		size_t size = number_size(number_type_of(event->id, i), false);

		put_le(out, event->numbers[i], size);
		out += size;
	}
	if (text_size(event))
		copy_text(out, event->text, event->text_length);
}

INLINE bool objects_are_announced(const struct traced_thread *thread, const struct event *event)
{
	FOR_EACH_NUMBER(i) {
		if (number_type_of(event->id, i) == NUMBER_CODE &&
		    !objects_hot(&thread->objects, event->numbers[i]))
			return false;
	}
	return true;
}

INLINE uint64_t quick_record_size(const struct quick_path *quick, const struct event *event)
{
	return quick_prefix_size(quick, event) + compact_numbers_size(event->id) + text_size(event);
}

/* Reserves, fills and publishes. *committed is as from ring_commit_outermost(). */
INLINE bool write_quick_record(struct traced_thread *thread, struct ring *ring,
			       const struct event *event, uint64_t position, uint64_t now,
			       bool *committed)
{
	uint64_t size = quick_record_size(&thread->quick, event),
		 elapsed = now - thread->previous.time;
	/* Masked each time: a writer that was taken for abandoned could store a stale address. */
	char *out = ring->data + (position & load_relaxed(&ring->mask));

	if (unlikely(elapsed >> (8 * TASK_CLOCK_WIDTH - 1) || !ring_reserve(ring, position, size)))
		return false;
	store_quick_record(&thread->quick, out, event, now, elapsed);
	thread->previous.time = now;
	*committed = ring_commit_outermost(ring, position, position + size, now);
	return true;
}

#endif
