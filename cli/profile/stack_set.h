/* SPDX-License-Identifier: MIT */
/* A profile as call stacks with weights: what flame graphs and pprof are made of. */
#ifndef PROFILE_STACK_SET_H
#define PROFILE_STACK_SET_H

#include "profile/hotspots.h"

struct stack_metric {
	const char *name;
	bool is_time;
	bool partial; /* some of it was not measured */
};

struct weighted_stack {
	const struct sampled_stack *sampled; /* either this, or the innermost span */
	const struct call_node *span;
	const struct sample_group *group;
	uint64_t weights[];
};

struct stack_set {
	GArray *metrics;
	guint usual_metric;
	GPtrArray *stacks;
	GPtrArray *groups;
};

/* Each event has two metrics: NAME, its samples' weights, and NAME-samples, their number. */
struct stack_set stacks_of_samples(struct profile *profile);

/* Self time and counters. The profile must have been read with keeps_calls. */
struct stack_set stacks_of_spans(const struct profile *profile);

/* The metric's index, or -1. */
int stack_set_find(const struct stack_set *set, const char *name);

/* Sets names to those of the stack's frames, outermost first. */
void stack_names(const struct weighted_stack *stack, GPtrArray *names);
void stack_set_clear(struct stack_set *set);

#endif
