/* SPDX-License-Identifier: MIT */
/*
 * The one table of the events in a trace's folder of samples. Each record is wide, as in record.h,
 * and has no counters: its numbers, then its strings, then any list of places in the code.
 */
#ifndef SAMPLE_FORMAT_H
#define SAMPLE_FORMAT_H

#include "base/compiler.h"

#define SAMPLES_PREFIX "samples-"
#define SAMPLES_MARK "\tcontent = \"samples\";\n"

/* Traces store these numbers, so add only at the end. */
enum sample_event_id {
	SAMPLE_SOURCE,
	SAMPLE_OBJECT,
	SAMPLE_THREAD,
	SAMPLE_TAKEN,
	SAMPLE_LOSSES,
	SAMPLE_EDGE,
	SAMPLE_RECENT_BRANCHES,
	SAMPLE_EVENT_COUNT
};

#define SAMPLE_NUMBERS_MAX 7
#define SAMPLE_STRINGS_MAX 2

/* Object 0 is none, and then the offset is an address. */
struct stored_place {
	uint32_t object;
	uint64_t offset;
} __attribute__((packed));

static const struct sample_event_type {
	const char *name;
	struct {
		const char *name;
		uint8_t size;
	} numbers[SAMPLE_NUMBERS_MAX];
	const char *strings[SAMPLE_STRINGS_MAX];
	const char *places;
} sample_event_types[SAMPLE_EVENT_COUNT] = {
	/* clang-format off */
	[SAMPLE_SOURCE] = { "sample_source",
		{ { "index", 1 }, { "period", 8 }, { "frequency", 8 }, { "precision", 1 },
		  { "coverage_ppm", 4 } }, { "name", "scope" } },
	[SAMPLE_OBJECT] = { "sample_object", { { "id", 4 } }, { "build_id", "path" } },
	[SAMPLE_THREAD] = { "sample_thread", { { "vpid", 4 }, { "vtid", 4 } }, { "name" } },
	[SAMPLE_TAKEN] = { "sample",
		{ { "vpid", 4 }, { "vtid", 4 }, { "cpu", 2 }, { "source", 1 }, { "weight", 8 } },
		.places = "stack" },
	[SAMPLE_LOSSES] = { "sample_losses", { { "lost", 8 }, { "throttled", 8 }, { "unknown", 8 } } },
	/* Counts since the edge's last event. Predictions are known for `judged` of them. */
	[SAMPLE_EDGE] = { "branch_edge", { { "count", 8 }, { "judged", 8 }, { "mispredicted", 8 } },
		.places = "from_and_to" },
	/* Oldest first. A CPU's have vtid 0. */
	[SAMPLE_RECENT_BRANCHES] = { "recent_branches", { { "vpid", 4 }, { "vtid", 4 }, { "cpu", 2 } },
		{ "name", "facility" }, "from_and_to" },
	/* clang-format on */
};

struct sample_event {
	enum sample_event_id id;
	uint64_t time;
	uint64_t numbers[SAMPLE_NUMBERS_MAX];
	const char *strings[SAMPLE_STRINGS_MAX];
	uint16_t place_count;
	const struct stored_place *places; /* little-endian */
};

#endif
