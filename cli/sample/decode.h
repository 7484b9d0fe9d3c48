/* SPDX-License-Identifier: MIT */
/* The records of a perf_event ring, as linux/perf_event.h lays them out. */
#ifndef SAMPLE_DECODE_H
#define SAMPLE_DECODE_H

#include <linux/perf_event.h>

#include "base/compiler.h"

/* What the events that share a ring were opened with. */
struct record_format {
	uint64_t sample_type, branch_sample_type, user_registers;
	bool has_ids; /* sample_id_all */
};

/* Pointers are into the record. */
struct kernel_record {
	uint32_t type;
	uint16_t misc;
	uint32_t pid, tid, cpu;
	uint64_t time, id;
	union {
		struct {
			uint64_t address, target, period;
			uint64_t chain_length, branch_count, stack_size;
			const uint64_t *chain, *registers;
			const struct perf_branch_entry *branches;
			const char *stack;
		} sample;
		struct {
			uint64_t start, size, offset;
			const uint8_t *build_id;
			size_t build_id_size;
			const char *path;
		} map;
		const char *name;
		struct {
			uint32_t pid, tid;
		} parent;
		uint64_t lost;
	};
};

/* The record is aligned to 8 bytes. Returns false if it is too short for what it should hold. */
bool record_parse(const struct perf_event_header *header, const struct record_format *format,
		  struct kernel_record *record);

/*
 * Hands take a copy, for g_free(), of each record between the tail and the head, then gives their
 * space back to the kernel. Returns false, having dropped the rest, at a record of impossible size.
 */
bool ring_take_records(struct perf_event_mmap_page *page, const char *data, size_t size,
		       void (*take)(struct perf_event_header *record, void *argument),
		       void *argument);

#endif
