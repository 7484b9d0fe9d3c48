/* SPDX-License-Identifier: MIT */
/* A digest's work on the program's events. What most events need is inline. */
#ifndef DIGEST_SPANS_H
#define DIGEST_SPANS_H

#include "digest/digest.h"

/* No function's address has these bits. */
#define CALL_KEY(call) ((uint64_t)1 << 63 | (call))
#define REGION_KEY_BIT ((uint64_t)1 << 62)
#define KEY_MIXER 0x9e3779b97f4a7c15

/* For the slow paths, so that the quick ones can keep the event in registers. */
#define EVENT_COPY(event)                                                                    \
	(&(struct event){ (event)->id,                                                       \
			  { (event)->numbers[0], (event)->numbers[1], (event)->numbers[2] }, \
			  (event)->text,                                                     \
			  (event)->text_length })

uint32_t rows_add(struct digest *digest, const struct event *event, uint64_t key);
uint32_t rows_add_special(struct digest *digest, unsigned int kind);
void rows_add_object(struct digest *digest, const struct event *event);

/* Returns false if the span is too deep to follow. */
bool spans_make_way(struct digest *digest, const struct event *event, uint64_t key);
void spans_end_slowly(struct digest *digest, const struct event *event, uint64_t key);
void spans_add_duration(struct digest *digest, struct summary_row *row, uint64_t duration);
void spans_abandon(struct digest *digest, uint32_t depth);
void spans_note_jump(struct digest *digest);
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

/* A hidden span is followed, to match its end, but its amounts are its caller's. */
void spans_begin_hidden(struct digest *digest, struct summary_frame *frame);

INLINE void span_begin(struct digest *digest, const struct event *event, uint64_t key,
		       uint64_t clock)
{
	struct summary_file *file = digest->file;
	char *base = digest->heap.base;
	struct summary_frame *frame, *caller;
	uint32_t link, depth, outermost, level;
	struct summary_row *row;

	if (unlikely(file->depth >= digest->frame_room || may_be_left(digest->top, event)) &&
	    !spans_make_way(digest, EVENT_COPY(event), key))
		return;
	/* Link 0 leads to the file's header, whose first word is no key. */
	for (link = *bucket_of(digest, key); unlikely((row = (void *)(base + link))->key != key);
	     link = row->same_hash) {
		if (!link) {
			row = digest_row(digest, link = rows_add(digest, EVENT_COPY(event), key));
			break;
		}
	}
	caller = digest->top;
	frame = frame_beside(digest, caller, 1);
	depth = file->depth + 1;
	level = caller->level + 1;
	/* A depth and no count, since a count would stay wrong after a jump out of here. */
	outermost = row->outermost;
	if (likely(outermost >= depth) || digest_frame(digest, outermost)->row != link)
		row->outermost = outermost = depth;
	*frame = (struct summary_frame){ key,
					 clock,
					 event->numbers[event->id != EVENT_REGION_BEGIN],
					 link,
					 link,
					 level,
					 (uint16_t)event->numbers[2],
					 event->id == EVENT_REGION_BEGIN,
					 .outermost = outermost == depth };
	if (unlikely(row->excluded || level > digest->depth_limit)) {
		spans_begin_hidden(digest, frame);
	} else {
		row->begun++;
		digest->charged = row;
	}
	signal_fence();
	digest->top = frame;
	file->depth = depth;
	if (unlikely(digest->passes_on))
		passage_begin(digest, EVENT_COPY(event));
}

INLINE void span_count(struct digest *digest, const struct summary_frame *frame, uint64_t clock)
{
	char *base = digest->heap.base;
	struct summary_row *row = (void *)(base + frame->row);
	uint64_t duration = clock - frame->began;
	unsigned int octave = octave_of(duration);
	uint32_t counts = row->octaves[octave];

	if (unlikely(duration >= row->max)) {
		row->max = duration;
		row->slowest_caller = frame->call_site;
	}
	if (unlikely(duration < row->min))
		row->min = duration;
	if (likely(frame->outermost))
		row->total += duration;
	row->count++;
	if (likely(counts))
		((uint64_t *)(void *)(base + counts))[step_of(duration, octave)]++;
	else
		spans_add_duration(digest, row, duration);
}

INLINE void span_end(struct digest *digest, const struct event *event, uint64_t key, uint64_t clock)
{
	struct summary_frame *frame = digest->top, *caller = frame_beside(digest, frame, -1);
	uint32_t depth = load_relaxed(&digest->file->depth);

	/* In the child of a signal handler, the file may turn to zeros at any point. */
	if (unlikely(frame->key != key || frame->stirred | frame->hidden || digest->passes_on ||
		     digest->too_deep || !depth)) {
		spans_end_slowly(digest, EVENT_COPY(event), key);
		return;
	}
	digest->file->depth = depth - 1;
	digest->top = caller;
	digest->charged = digest_row(digest, caller->charged);
	signal_fence();
	span_count(digest, frame, clock);
}

INLINE void digest_span_event(struct digest *digest, const struct event *event, uint64_t clock)
{
	if (event_labels_region(event->id))
		passage_tag(digest, event);
	else if (event_begins_span(event->id))
		span_begin(digest, event, span_key(event), clock);
	else
		span_end(digest, event, span_key(event), clock);
}

/* For a stretch in which only the task clock has moved. Returns the thread's clock. */
INLINE uint64_t digest_steady_time(struct digest *digest, uint64_t now)
{
	struct summary_thread *thread = digest->thread;
	uint64_t elapsed = excess_u64(now, thread->last.time);

	thread->last.time += elapsed;
	digest->charged->self += elapsed;
	return thread->clock += elapsed;
}

#endif
