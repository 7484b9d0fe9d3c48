/* SPDX-License-Identifier: MIT */
/*
 * Counters that are read one at a time by name, for LTTng's contexts and tracepoint fields. A name
 * may first come up inside a signal handler, so setting one up never calls malloc.
 */
#include <errno.h>
#include <string.h>

#include "base/process.h"
#include "counter/catalog.h"
#include "counter/context.h"
#include "counter/names.h"

#define SPELLINGS_MAX 64
/* These come from one switch ring, which costs each switch the same for one as for all. */
#define SCHEDULER_COUNTERS "task-clock,context-switches,preemptions,preempted-time"

struct spelling {
	char name[COUNTER_NAME_MAX + 1];
	struct lttng_perf_context *context; /* NULL if the name means nothing */
	unsigned int index;
};

/* Only added to, under the process lock. Readers take no lock. */
static struct spelling spellings[SPELLINGS_MAX];
static unsigned int spelling_count;

static const struct spelling *find(const char *name)
{
	unsigned int count = load_acquire(&spelling_count); /* pairs with the release in add() */

	for (unsigned int i = 0; i < count; i++)
		if (*spellings[i].name == *name &&
		    !strncmp(spellings[i].name, name, COUNTER_NAME_MAX))
			return &spellings[i];
	return NULL;
}

static bool locate_in(struct lttng_perf_context *context, const char *name,
		      struct spelling *spelling)
{
	int index = context ? context_find(context, name) : -1;

	if (index >= 0) {
		spelling->context = context;
		spelling->index = (unsigned int)index;
	}
	return index >= 0;
}

static void set_up(const struct counter_field *field, struct spelling *spelling)
{
	struct lttng_perf_context *context;
	char unused[1];
	struct text problems = TEXT_IN(unused);

	for (unsigned int i = 0; i < spelling_count; i++)
		if (locate_in(spellings[i].context, field->name, spelling))
			return;
	context = context_new(settings_only(SETTING_READ).read);
	if (!context)
		return;
	context_add(context, SCHEDULER_COUNTERS, &problems);
	if (locate_in(context, field->name, spelling))
		return;
	context->count = 1;
	context->fields[0] = *field;
	spelling->context = context;
}

/* Needs the process lock. field is NULL for a name that means nothing. */
static const struct spelling *add(const char *name, const struct counter_field *field)
{
	struct spelling *spelling = &spellings[spelling_count];
	struct text text = TEXT_IN(spelling->name);

	text_printf(&text, "%s", name);
	spelling->context = NULL;
	spelling->index = 0;
	if (field)
		set_up(field, spelling);
	store_release(&spelling_count, spelling_count + 1);
	if (spelling_count == SPELLINGS_MAX)
		log_printf(LOG_WARN, "%d counter names are in use; any more will have no value",
			   SPELLINGS_MAX);
	return spelling;
}

static void warn_of_unknown(const char *name)
{
	static char line[512]; /* under the process lock */
	struct text text = TEXT_IN(line);
	struct suggestion suggestion = suggestion_for(name);

	catalog_suggest(&suggestion);
	suggestion_explain(&suggestion, "counter", &text);
	text_disarm(&text);
	log_lines(LOG_WARN, line);
}

static NOINLINE const struct spelling *learn(const char *name)
{
	static struct counter_field field; /* under the process lock */
	const struct spelling *spelling;
	struct shield shield;

	if (load_relaxed(&spelling_count) == SPELLINGS_MAX || process_prepare())
		return NULL;
	process_lock(&shield);
	spelling = find(name);
	if (!spelling && spelling_count < SPELLINGS_MAX) {
		bool known = counter_parse_identifier(name, &field);

		spelling = add(name, known ? &field : NULL);
		if (!known)
			warn_of_unknown(spelling->name);
	}
	process_unlock(&shield);
	return spelling;
}

uint64_t lttng_perf_counter_read(const char *name)
{
	const struct spelling *spelling = name ? find(name) : NULL;
	uint64_t values[COUNTERS_MAX];

	if (unlikely(!spelling) && name)
		spelling = learn(name);
	if (unlikely(!spelling || lttng_perf_context_read(spelling->context, values)))
		return LTTNG_PERF_UNAVAILABLE;
	return values[spelling->index];
}

static int add_prepared(const char *name, const struct counter_field *field)
{
	struct shield shield;
	int error = 0;

	process_lock(&shield);
	if (!find(name))
		error = spelling_count < SPELLINGS_MAX && add(name, field)->context ? 0 : -ENOSPC;
	process_unlock(&shield);
	return error;
}

int lttng_perf_counter_prepare(const char *counters)
{
	struct lttng_perf_context *parsed = NULL;
	int error = lttng_perf_context_create(counters, &parsed);

	for (unsigned int i = 0; !error && i < parsed->count; i++) {
		const struct counter_field *field = &parsed->fields[i];
		char identifier[IDENTIFIER_SIZE];

		text_identifier(field->name, identifier);
		error = add_prepared(identifier, field);
		if (!error)
			error = add_prepared(field->name, field);
	}
	lttng_perf_context_destroy(parsed);
	return error;
}
