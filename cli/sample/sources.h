/* SPDX-License-Identifier: MIT */
/* The events to sample, as LTTNG_PERF_SAMPLE names them. */
#ifndef SAMPLE_SOURCES_H
#define SAMPLE_SOURCES_H

#include "counter/field.h"
#include "kernel/branch_source.h"

#define SOURCES_MAX 17 /* one is for branches */

struct sample_source {
	struct counter_field field;
	uint64_t period, frequency; /* one of them is 0 */
	unsigned int precision;
	bool off_cpu; /* a sample weighs as much as the wait that follows it */
	bool is_branches;
	enum branch_facility facility;
};

struct sample_sources {
	unsigned int count;
	struct sample_source list[SOURCES_MAX];
};

/* Adds the valid ones, and a line to problems for each of the others. */
void sources_parse(const char *list, struct sample_sources *sources, struct text *problems);

void sources_add_branches(struct sample_sources *sources, struct text *problems);

#endif
