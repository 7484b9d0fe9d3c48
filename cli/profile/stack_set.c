/* SPDX-License-Identifier: MIT */
#include "profile/stack_set.h"

#include "counter/catalog.h"
#include "profile/measure.h"

static struct stack_set set_new(void)
{
	return (struct stack_set){ .metrics =
					   g_array_new(false, false, sizeof(struct stack_metric)),
				   .stacks = g_ptr_array_new_with_free_func(g_free) };
}

static struct weighted_stack *add_stack(const struct stack_set *set)
{
	struct weighted_stack *stack =
		g_malloc0(sizeof(*stack) + set->metrics->len * sizeof(uint64_t));

	g_ptr_array_add(set->stacks, stack);
	return stack;
}

struct stack_set stacks_of_samples(struct profile *profile)
{
	GPtrArray *events = profile->samples->events;
	struct stack_set set = set_new();

	for (guint i = 0; i < events->len; i++) {
		const struct sampled_event *event = events->pdata[i];
		g_autofree char *counted = g_strconcat(event->name, "-samples", NULL);
		struct stack_metric pair[] = { { event->name, event->is_time },
					       { profile_string(profile, counted) } };

		g_array_append_vals(set.metrics, pair, 2);
		/* People expect numbers of samples, but only equal samples may be counted. */
		if (!i)
			set.usual_metric =
				counter_is_time(event->name) || (event->period && !event->is_time);
	}
	set.groups = sample_groups(profile->samples);
	for (guint i = 0; i < set.groups->len; i++) {
		struct weighted_stack *stack = add_stack(&set);
		guint event = 0;

		stack->group = set.groups->pdata[i];
		stack->sampled = stack->group->sample.stack;
		g_ptr_array_find(events, stack->group->sample.event, &event);
		stack->weights[2 * (size_t)event] = stack->group->sample.weight;
		stack->weights[2 * (size_t)event + 1] = stack->group->count;
	}
	return set;
}

struct stack_set stacks_of_spans(const struct profile *profile)
{
	struct stack_set set = set_new();
	unsigned int columns[COLUMNS_MAX] = { 0 };

	for (unsigned int column = 0; column < profile->columns; column++) {
		const struct profile_counter *counter = &profile->counters[column];
		struct stack_metric metric = { counter->name, counter->is_time,
					       counter->with_gaps ||
						       counter->by_source[SOURCE_NONE] };

		columns[set.metrics->len] = column;
		if (column == WALL || column_is_measured(profile, (int)column))
			g_array_append_val(set.metrics, metric);
	}
	for (guint i = 0; i < profile->calls->len; i++) {
		struct weighted_stack *stack = add_stack(&set);

		stack->span = profile->calls->pdata[i];
		for (guint metric = 0; metric < set.metrics->len; metric++)
			stack->weights[metric] = stack->span->self[columns[metric]];
	}
	return set;
}

int stack_set_find(const struct stack_set *set, const char *name)
{
	struct counter_field field;

	name = catalog_find(name, &field) ? field.name : name;
	for (guint i = 0; i < set->metrics->len; i++)
		if (text_same_word(name, g_array_index(set->metrics, struct stack_metric, i).name))
			return (int)i;
	return -1;
}

void stack_names(const struct weighted_stack *stack, GPtrArray *names)
{
	g_ptr_array_set_size(names, stack->span ? (gint)stack->span->depth : 0);
	for (const struct call_node *node = stack->span; node; node = node->caller)
		names->pdata[node->depth - 1] = (void *)node->subject->name;
	if (!stack->sampled)
		return;
	g_ptr_array_add(names, (void *)stack->group->thread->name);
	for (guint depth = stack->sampled->length; depth--;)
		for (unsigned int i = stack->sampled->sites[depth]->frame_count; i--;)
			g_ptr_array_add(names,
					(void *)stack->sampled->sites[depth]->frames[i].function);
}

void stack_set_clear(struct stack_set *set)
{
	g_clear_pointer(&set->metrics, g_array_unref);
	g_clear_pointer(&set->stacks, g_ptr_array_unref);
	g_clear_pointer(&set->groups, g_ptr_array_unref);
}
