/* SPDX-License-Identifier: MIT */
/* A digest's work on the program's events. What most events need is inline. */
#ifndef DIGEST_SPANS_H
#define DIGEST_SPANS_H

#include "digest/digest.h"

/* No function's address has these bits. */
#define CALL_KEY(call) ((uint64_t)1 << 63 | (call))
#define REGION_KEY_BIT ((uint64_t)1 << 62)
#define KEY_MIXER 0x9e3779b97f4a7c15

uint32_t rows_add(struct digest *digest, const struct event *event, uint64_t key);
uint32_t rows_add_special(struct digest *digest, unsigned int kind);
void rows_add_object(struct digest *digest, const struct event *event);

/* Returns false if the span is too deep to follow. */
bool spans_make_way(struct digest *digest, const struct event *event, uint64_t key);
void spans_end_slowly(struct digest *digest, const struct event *event, uint64_t key);
void spans_add_duration(struct digest *digest, struct summary_row *row, uint64_t duration);
void spans_abandon(struct digest *digest, uint32_t depth);
/* Abandons the calls that the event shows to be gone. */
void spans_settle_jump(struct digest *digest, const struct event *event);
struct summary_frame *spans_stir(const struct digest *digest, struct summary_frame *frame);

void passage_begin(struct digest *digest, const struct event *event);
void passage_tag(struct digest *digest, const struct event *event);

/* A region is known by 62 bits of its name's hash. */
INLINE uint64_t region_key(const char *name, size_t length)
{
	uint64_t hash = length, word = 0;
	size_t done = 0;

	for (; done + sizeof(word) <= length; done += sizeof(word)) {
		memcpy(&word, name + done, sizeof(word));
		hash = (hash ^ word) * KEY_MIXER;
		hash ^= hash >> 29;
	}
	for (word = 0; done < length; done++)
		word = word << 8 | (unsigned char)name[done];
	hash = (hash * KEY_MIXER ^ word) * KEY_MIXER;
	return hash >> 2 | REGION_KEY_BIT;
}

INLINE uint64_t span_key(const struct event *event)
{
	if (event->id == EVENT_REGION_BEGIN || event->id == EVENT_REGION_END)
		return region_key(event->text, event->text_length);
	return event->id == EVENT_CALL_ENTRY || event->id == EVENT_CALL_EXIT
		       ? CALL_KEY(event->numbers[0])
		       : event->numbers[0];
}

INLINE uint32_t *bucket_of(struct digest *digest, uint64_t key)
{
	return &digest->buckets[(key * KEY_MIXER >> 32) % ROW_BUCKETS];
}

/* Whether a new call at this depth of the machine stack may show that the frame is gone. */
INLINE bool may_be_left(const struct summary_frame *frame, const struct event *event)
{
	return event->id != EVENT_REGION_BEGIN && !frame->is_region &&
	       frame_tag_is_left(frame->stack_tag, (uint16_t)event->numbers[2]);
}

INLINE void span_begin(struct digest *digest, const struct event *event, uint64_t key)
{
	uint32_t link = *bucket_of(digest, key), depth;
	struct summary_frame *frame, *caller;
	struct summary_row *row;

	if (unlikely(digest->file->depth >= digest->frame_room ||
		     may_be_left(digest->top, event)) &&
	    !spans_make_way(digest, event, key))
		return;
	while (link && digest_row(digest, link)->key != key)
		link = digest_row(digest, link)->same_hash;
	if (unlikely(!link))
		link = rows_add(digest, event, key);
	row = digest_row(digest, link);
	caller = digest->top;
	frame = frame_beside(digest, caller, 1);
	depth = digest->file->depth + 1;
	frame->key = key;
	frame->began = digest->thread->clock;
	frame->call_site = event->numbers[event->id != EVENT_REGION_BEGIN];
	frame->row = link;
	frame->stack_tag = (uint16_t)event->numbers[2];
	frame->is_region = event->id == EVENT_REGION_BEGIN;
	frame->stirred = frame->written = frame->tagged = frame->outlived = false;
	frame->hidden = row->excluded || caller->level >= digest->depth_limit;
	if (unlikely(frame->hidden)) {
		frame->charged = caller->charged;
		frame->level = caller->level;
	} else {
		frame->charged = link;
		frame->level = caller->level + 1;
		/* A depth and no count, since a count would stay wrong after a jump out of here. */
		frame->outermost = !row->outermost || row->outermost >= depth ||
				   digest_frame(digest, row->outermost)->row != link;
		row->outermost = frame->outermost ? depth : row->outermost;
		row->begun++;
		digest->thread->events++;
		digest->charged = row;
	}
	signal_fence();
	digest->top = frame;
	digest->file->depth = depth;
	if (unlikely(digest->passes_on))
		passage_begin(digest, event);
}

INLINE void span_count(struct digest *digest, const struct summary_frame *frame)
{
	struct summary_row *row = digest_row(digest, frame->row);
	uint64_t duration = digest->thread->clock - frame->began;
	unsigned int octave = octave_of(duration);

	if (likely(row->octaves[octave]))
		HEAP_AT(&digest->heap, uint64_t, row->octaves[octave])[step_of(duration, octave)]++;
	else
		spans_add_duration(digest, row, duration);
	if (unlikely(duration >= row->max)) {
		row->max = duration;
		row->slowest_caller = frame->call_site;
	}
	row->min = min_u64(row->min, duration);
	row->total += frame->outermost ? duration : 0;
	row->count++;
	digest->thread->events++;
}

INLINE void span_end(struct digest *digest, const struct event *event, uint64_t key)
{
	struct summary_frame *frame = digest->top;

	if (unlikely(frame->key != key || frame->stirred | frame->hidden || digest->passes_on ||
		     digest->too_deep)) {
		spans_end_slowly(digest, event, key);
		return;
	}
	digest->file->depth = (uint32_t)excess_u64(load_relaxed(&digest->file->depth), 1);
	digest->top = frame_beside(digest, frame, -1);
	digest->charged = digest_row(digest, digest->top->charged);
	signal_fence();
	span_count(digest, frame);
}

INLINE void digest_span_event(struct digest *digest, const struct event *event)
{
	if (event_labels_region(event->id))
		passage_tag(digest, event);
	else if (event_begins_span(event->id))
		span_begin(digest, event, span_key(event));
	else
		span_end(digest, event, span_key(event));
}

/* For a stretch in which only the task clock has moved. */
INLINE void digest_steady_time(struct digest *digest, uint64_t now)
{
	uint64_t elapsed = excess_u64(now, digest->thread->last.time);

	digest->thread->last.time += elapsed;
	digest->thread->clock += elapsed;
	digest->charged->self += elapsed;
}

#endif
