/* SPDX-License-Identifier: MIT */
#include "sample/decode.h"

#include <glib.h>
#include <string.h>

struct words {
	const uint64_t *at, *end;
	bool overrun;
};

static const uint64_t *take_many(struct words *words, uint64_t count)
{
	if (count > (uint64_t)(words->end - words->at)) {
		words->overrun = true;
		return NULL;
	}
	words->at += count;
	return words->at - count;
}

static uint64_t take_if(struct words *words, bool present)
{
	const uint64_t *word = present ? take_many(words, 1) : NULL;

	return word ? *word : 0;
}

static void take_pair(struct words *words, bool present, uint32_t *first, uint32_t *second)
{
	const uint32_t *halves = present ? (const void *)take_many(words, 1) : NULL;

	if (halves) {
		*first = halves[0];
		*second = halves[1];
	}
}

static const char *take_string(struct words *words)
{
	const char *start = (const char *)words->at;

	words->overrun |= !memchr(start, '\0', (size_t)(words->end - words->at) * 8);
	return start;
}

static void parse_sample(struct words *words, const struct record_format *format,
			 struct kernel_record *record)
{
	__typeof__(record->sample) *sample = &record->sample;
	uint64_t type = format->sample_type, room;
	uint32_t unused;

	record->id = take_if(words, type & PERF_SAMPLE_IDENTIFIER);
	sample->address = take_if(words, type & PERF_SAMPLE_IP);
	take_pair(words, type & PERF_SAMPLE_TID, &record->pid, &record->tid);
	record->time = take_if(words, type & PERF_SAMPLE_TIME);
	sample->target = take_if(words, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		record->id = take_if(words, true);
	take_if(words, type & PERF_SAMPLE_STREAM_ID);
	take_pair(words, type & PERF_SAMPLE_CPU, &record->cpu, &unused);
	sample->period = take_if(words, type & PERF_SAMPLE_PERIOD);
	sample->chain_length = take_if(words, type & PERF_SAMPLE_CALLCHAIN);
	sample->chain = take_many(words, sample->chain_length);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		sample->branch_count = take_if(words, true);
		take_if(words, format->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		sample->branches = (const void *)take_many(
			words, 3 * min_u64(sample->branch_count, UINT16_MAX));
	}
	if (take_if(words, type & PERF_SAMPLE_REGS_USER) != PERF_SAMPLE_REGS_ABI_NONE)
		sample->registers =
			take_many(words, (uint64_t)__builtin_popcountll(format->user_registers));
	room = take_if(words, type & PERF_SAMPLE_STACK_USER);
	sample->stack = (const char *)take_many(words, room / 8);
	sample->stack_size = min_u64(take_if(words, room), room);
}

/* Other records say when and whose they are at their end. */
static void parse_trailer(struct words *words, uint64_t type, struct kernel_record *record)
{
	int count = __builtin_popcountll(type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
	struct words trailer = { words->end - MIN(count, words->end - words->at), words->end };
	uint32_t unused;

	words->end = trailer.at;
	take_pair(&trailer, type & PERF_SAMPLE_TID, &record->pid, &record->tid);
	record->time = take_if(&trailer, type & PERF_SAMPLE_TIME);
	record->id = take_if(&trailer, type & PERF_SAMPLE_ID);
	take_if(&trailer, type & PERF_SAMPLE_STREAM_ID);
	take_pair(&trailer, type & PERF_SAMPLE_CPU, &record->cpu, &unused);
	record->id |= take_if(&trailer, type & PERF_SAMPLE_IDENTIFIER);
	words->overrun |= trailer.overrun;
}

static void parse_map(struct words *words, struct kernel_record *record)
{
	const uint8_t *identity;

	take_pair(words, true, &record->pid, &record->tid);
	record->map.start = take_if(words, true);
	record->map.size = take_if(words, true);
	record->map.offset = take_if(words, true);
	identity = record->type == PERF_RECORD_MMAP2 ? (const void *)take_many(words, 4) : NULL;
	if (identity && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		record->map.build_id_size = MIN(identity[0], 20);
		record->map.build_id = identity + 4;
	}
	record->map.path = take_string(words);
}

bool record_parse(const struct perf_event_header *header, const struct record_format *format,
		  struct kernel_record *record)
{
	struct words words = { (const uint64_t *)(const void *)header + 1,
			       (const uint64_t *)(const void *)header + header->size / 8 };

	memset(record, 0, sizeof(*record));
	record->type = header->type;
	record->misc = header->misc;
	if (header->type != PERF_RECORD_SAMPLE && format->has_ids)
		parse_trailer(&words, format->sample_type, record);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		parse_sample(&words, format, record);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		parse_map(&words, record);
		break;
	case PERF_RECORD_COMM:
		take_pair(&words, true, &record->pid, &record->tid);
		record->name = take_string(&words);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_pair(&words, true, &record->pid, &record->parent.pid);
		take_pair(&words, true, &record->tid, &record->parent.tid);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		take_if(&words, header->type == PERF_RECORD_LOST);
		record->lost = take_if(&words, true);
		break;
	default:
		break;
	}
	return !words.overrun;
}

bool ring_take_records(struct perf_event_mmap_page *page, const char *data, size_t size,
		       void (*take)(struct perf_event_header *record, void *argument),
		       void *argument)
{
	/* Pairs with the kernel's barrier before it publishes the head. */
	uint64_t head = load_acquire(&page->data_head), tail = page->data_tail;

	while (tail != head) {
		/* Records are whole words, so a header never wraps. */
		size_t start = tail & (size - 1), first;
		const struct perf_event_header *header = (const void *)(data + start);
		char *copy;

		if (header->size < sizeof(*header) || header->size % 8 ||
		    header->size > min_u64(head - tail, size))
			break;
		copy = g_malloc(header->size);
		first = MIN(header->size, size - start);
		memcpy(mempcpy(copy, header, first), data, header->size - first);
		tail += header->size;
		take((void *)copy, argument);
	}
	/* After our last read: pairs with the kernel's load of the tail before it overwrites. */
	store_release(&page->data_tail, head);
	return tail == head;
}
