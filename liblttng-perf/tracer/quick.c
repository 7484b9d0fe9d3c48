/* SPDX-License-Identifier: MIT */
#include "tracer/quick.h"

#include "store/upkeep.h"
#include "tracer/suspension.h"

static const uint64_t never_changes;

static struct prefix_word word_at(const unsigned char *prefix, unsigned int offset)
{
	uint32_t bytes;

	memcpy(&bytes, prefix + offset, sizeof(bytes));
	return (struct prefix_word){ offset, le32toh(bytes) };
}

void quick_path_prepare(struct traced_thread *thread)
{
	const struct thread_fields *fields = thread->fields;
	struct quick_path *quick = &thread->quick;
	unsigned int size = COMPACT_HEADER_SIZE, fault_rings = 0;
	unsigned char prefix[QUICK_PREFIX_MAX] = { 0 };

	quick_path_forbid(thread);
	quick->epoch_now = &process_page->epoch;
	quick->fault_head_now = quick->switch_head_now = &never_changes;
	if (fields->switches.mapping.page)
		quick->switch_head_now = event_data_head(&fields->switches.mapping);
	thread->task_clock = fields->task_clock;

	for (unsigned int i = 0; i < fields->count; size += tracer.layout.widths[i++]) {
		const struct thread_field *field = &fields->fields[i];

		if (size + tracer.layout.widths[i] > QUICK_PREFIX_MAX)
			return;
		if (field->reader == READER_NONE)
			memset(prefix + size, 0xff, tracer.layout.widths[i]);
		if (field->reader == READER_FAULT_RING) {
			quick->fault_head_now = event_data_head(&field->fault_ring);
			fault_rings++;
		}
		if (field->reader == READER_TASK_CLOCK)
			quick->task_clock = (struct prefix_word){ size - 1, prefix[size - 1] };
	}
	/* The two words cover the counters and end with them. The header goes over the rest. */
	quick->constants[0] = word_at(prefix, (unsigned int)min_u64(COMPACT_HEADER_SIZE, size - 4));
	quick->constants[1] = word_at(prefix, size - 4);
	quick->prefix_size = fields->all_in_memory && fault_rings <= 1 ? size : 0;
}

void quick_path_allow(const struct writer *writer)
{
	struct traced_thread *thread = writer->thread;
	const struct thread_clock *clock = &thread->fields->clock;
	struct quick_path *quick = &thread->quick;

	if (!writer->outermost || !writer->epoch || !quick->prefix_size ||
	    writer_has_notices(thread) || thread->flushes_each_event || thread->fields->disabled)
		return;
	latch_read(&clock->latch, clock->anchors, &quick->anchor, sizeof(quick->anchor));
	if (!quick->anchor.window)
		return;
	quick->limit = ring_quick_limit(thread->ring);
	*(thread->digest ? &quick->digest_epoch : &quick->epoch) = writer->epoch;
	/* After that, in case a signal handler has just suspended the thread. */
	signal_fence();
	if (suspension_state() || suspension.announced)
		quick_path_forbid(thread);
}

void quick_path_follow(struct traced_thread *out, bool stored)
{
	out->quick = out->source->quick;
	out->task_clock = out->source->task_clock;
	out->quick.limit = stored && !writer_has_notices(out) ? ring_quick_limit(out->ring) : 0;
}
