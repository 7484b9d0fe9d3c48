/* SPDX-License-Identifier: MIT */
/* Samples added up. A row's total counts each sample once, however often its stack recurses. */
#ifndef PROFILE_HOTSPOTS_H
#define PROFILE_HOTSPOTS_H

#include "profile/samples.h"

/* The samples that have all but their time in common. */
struct sample_group {
	struct taken_sample sample; /* with the sum of the weights */
	const struct sampled_thread *thread;
	uint64_t count;
};

GPtrArray *sample_groups(const struct samples *samples);

enum hotspot_kind {
	HOT_SYMBOLS,
	HOT_OBJECTS,
	HOT_LINES,
	HOT_CALLERS,
	HOT_IN_REGIONS,
	HOT_PROCESSES
};

struct share {
	uint64_t count, weight;
};

struct hotspot {
	const struct sampled_event *event;
	const char *symbol, *object; /* each is NULL where the kind has none */
	const char *detail; /* the line, the caller or the region */
	const struct sampled_thread *owner; /* one of those that the row stands for */
	enum grouping grouping;
	bool inlined; /* then its samples are the self of the function that holds it, as in perf */
	struct share self, total;
	const struct sample_group *counted;
};

/* By event, then largest self first. Symbols are split by owner as the profile's grouping asks. */
GPtrArray *hotspots(const struct profile *profile, const GPtrArray *groups, enum hotspot_kind kind);

#endif
