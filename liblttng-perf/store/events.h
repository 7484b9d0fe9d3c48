/* SPDX-License-Identifier: MIT */
/* The one table of events. The encoder, the metadata and the decoder all follow from it. */
#ifndef STORE_EVENTS_H
#define STORE_EVENTS_H

#include "base/compiler.h"

#define TRACE_FORMAT 1

/* Traces store these numbers, so add only at the end. */
enum event_id {
	EVENT_THREAD_START,
	EVENT_THREAD_END,
	EVENT_OTHER_THREAD_END,
	EVENT_FUNCTION_ENTRY,
	EVENT_FUNCTION_EXIT,
	EVENT_REGION_BEGIN,
	EVENT_REGION_END,
	EVENT_REGION_TAG,
	EVENT_CALL_ENTRY,
	EVENT_CALL_EXIT,
	EVENT_OBJECT,
	EVENT_COUNTER_STATUS,
	EVENT_COUNTER_BREAK,
	EVENT_LOST,
	EVENT_TRACER_BEGIN,
	EVENT_TRACER_END,
	EVENT_CALIBRATION,
	EVENT_JUMP,
	EVENT_THREAD_NAME,
	EVENT_SUSPENSION,
	EVENT_WORK,
	EVENT_CONDITION_MET,
	EVENT_COUNT
};

enum number_type {
	NUMBER_NONE,
	NUMBER_U16,
	NUMBER_U32,
	NUMBER_U64,
	NUMBER_ADDRESS, /* 48 bits in a compact record */
	NUMBER_CODE, /* the same, and the object that holds it is announced first */
	NUMBER_FRAME, /* bits 4 to 19 of the stack pointer, to tell which spans a jump has left */
	NUMBER_CALL,
};

#define EVENT_NUMBERS_MAX 3
#define EVENT_STRINGS_MAX 3
#define REGION_NAME_MAX 1023

static const struct event_type {
	const char *name;
	struct {
		const char *name;
		enum number_type type;
	} numbers[EVENT_NUMBERS_MAX];
	const char *strings[EVENT_STRINGS_MAX];
} event_types[EVENT_COUNT] = {
	/* clang-format off */
	[EVENT_THREAD_START] = { .name = "thread_start" },
	[EVENT_THREAD_END] = { .name = "thread_end" },
	/* The time and the counters are those of a thread that was alive when the process ended. */
	[EVENT_OTHER_THREAD_END] = { "other_thread_end",
		{ { "tid", NUMBER_U32 }, { "broken_counters", NUMBER_U32 } }, { "name" } },
	[EVENT_FUNCTION_ENTRY] = { .name = "function_entry",
		{ { "addr", NUMBER_CODE }, { "call_site", NUMBER_CODE }, { "frame", NUMBER_FRAME } } },
	[EVENT_FUNCTION_EXIT] = { .name = "function_exit", { { "addr", NUMBER_ADDRESS } } },
	[EVENT_REGION_BEGIN] = { "region_begin", { { "call_site", NUMBER_CODE } }, { "name" } },
	[EVENT_REGION_END] = { .name = "region_end", .strings = { "name" } },
	[EVENT_REGION_TAG] = { .name = "region_tag", { { "tag", NUMBER_U64 } } },
	[EVENT_CALL_ENTRY] = { .name = "call_entry",
		{ { "call", NUMBER_CALL }, { "call_site", NUMBER_CODE }, { "frame", NUMBER_FRAME } } },
	[EVENT_CALL_EXIT] = { .name = "call_exit", { { "call", NUMBER_CALL } } },
	[EVENT_OBJECT] = { "object",
		{ { "base", NUMBER_ADDRESS }, { "start", NUMBER_ADDRESS }, { "end", NUMBER_ADDRESS } },
		{ "build_id", "path" } },
	[EVENT_COUNTER_STATUS] = { "counter_status",
		{ { "index", NUMBER_U16 }, { "errno", NUMBER_U16 }, { "coverage_ppm", NUMBER_U32 } },
		{ "counter", "source", "scope" } },
	/* These counters' values here do not compare with earlier ones. */
	[EVENT_COUNTER_BREAK] = { .name = "counter_break", { { "broken_counters", NUMBER_U32 } } },
	[EVENT_LOST] = { .name = "lost", { { "total", NUMBER_U64 } } },
	/* What the counters gained between tracer_end and the event before it is the tracer's. */
	[EVENT_TRACER_BEGIN] = { .name = "tracer_begin" },
	[EVENT_TRACER_END] = { .name = "tracer_end" },
	/* A run of these with nothing between shows what one event costs. */
	[EVENT_CALIBRATION] = { .name = "calibration", { { "remaining", NUMBER_U16 } } },
	[EVENT_JUMP] = { .name = "jump" },
	/* Only in LTTng's traces. Ours have the names in their packets and metadata. */
	[EVENT_THREAD_NAME] = { .name = "thread_name", .strings = { "name", "program" } },
	/* With unbalanced, spans have begun or ended unseen, so the open ones no longer match. */
	[EVENT_SUSPENSION] = { .name = "suspension",
		{ { "state", NUMBER_U16 }, { "unbalanced", NUMBER_U16 } } },
	/* Makes the innermost region a piece of work that moves between threads. */
	[EVENT_WORK] = { .name = "work", { { "tag", NUMBER_U64 }, { "step", NUMBER_U16 } } },
	/* In flight mode, where the span's beginning may be overwritten. addr is a function's, or 0. */
	[EVENT_CONDITION_MET] = { "condition_met",
		{ { "addr", NUMBER_CODE }, { "duration_ns", NUMBER_U64 }, { "tag", NUMBER_U64 } }, { "name" } },
	/* clang-format on */
};

enum work_step {
	WORK_BEGINS,
	WORK_CONTINUES,
	WORK_ENDS
};

/* Bits of a suspension's state. */
#define SUSPENDED_THREAD 1U
#define SUSPENDED_PROCESS 2U

struct event {
	enum event_id id;
	uint64_t numbers[EVENT_NUMBERS_MAX];
	const char *text; /* the strings, with a NUL between them and none needed at the end */
	size_t text_length;
};

/* An event whose address no function has been given stays in registers, and its id a constant. */
#define EVENT_COPY(event, id)                                                                \
	(&(struct event){ id,                                                                \
			  { (event)->numbers[0], (event)->numbers[1], (event)->numbers[2] }, \
			  (event)->text,                                                     \
			  (event)->text_length })

/* Those that the report counts, as read or as lost. */
INLINE bool event_is_programs(enum event_id id)
{
	return (id >= EVENT_FUNCTION_ENTRY && id <= EVENT_CALL_EXIT) || id == EVENT_WORK;
}

INLINE bool event_begins_span(enum event_id id)
{
	return id == EVENT_FUNCTION_ENTRY || id == EVENT_CALL_ENTRY || id == EVENT_REGION_BEGIN;
}

INLINE bool event_labels_region(enum event_id id)
{
	return id == EVENT_REGION_TAG || id == EVENT_WORK;
}

INLINE uint64_t frame_tag(uintptr_t stack_pointer)
{
	return (uint16_t)(stack_pointer >> 4);
}

/* Whether a new frame is no deeper than an old one. One much further off is on another stack. */
INLINE bool frame_tag_is_left(uint16_t old, uint16_t new)
{
	return (uint16_t)(new - old) < 2048;
}

#endif
