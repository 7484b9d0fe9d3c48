/* SPDX-License-Identifier: MIT */
#include "profile/order.h"

#include <string.h>

#include "counter/catalog.h"
#include "profile/measure.h"
#include "profile/search.h"

enum sort_key {
	SORT_SELF,
	SORT_TOTAL,
	SORT_COUNT,
	SORT_UNFINISHED,
	SORT_P50,
	SORT_P99,
	SORT_MAX,
	SORT_BLOCKED,
	SORT_NAME
};

static const struct {
	const char *word;
	enum sort_key key;
	const char *counter;
} sort_words[] = {
	{ "self", SORT_SELF },
	{ "duration", SORT_TOTAL },
	{ "total", SORT_TOTAL },
	{ "count", SORT_COUNT },
	{ "unfinished", SORT_UNFINISHED },
	{ "p50", SORT_P50 },
	{ "p99", SORT_P99 },
	{ "max", SORT_MAX },
	{ "name", SORT_NAME },
	{ "blocked", SORT_BLOCKED },
	{ "cpu", SORT_SELF, "task-clock" },
	{ "preempted", SORT_SELF, "preempted-time" },
	{ "switches", SORT_SELF, "context-switches" },
};

struct ranked {
	struct span *span;
	uint64_t rank;
};

static uint64_t rank_of(const struct profile *profile, const struct span *span, enum sort_key key,
			int column)
{
	struct amounts self = amounts_of_self(profile, span);
	struct time_split split = split_time(profile, &self);

	switch (key) {
	case SORT_SELF:
		return self.of[column].value;
	case SORT_TOTAL:
		return amounts_of_total(profile, span).of[column].value;
	case SORT_COUNT:
		return span->count;
	case SORT_UNFINISHED:
		return span->unfinished;
	case SORT_P50:
		return span_percentile(span, 50).value;
	case SORT_P99:
		return span_percentile(span, 99).value;
	case SORT_MAX:
		return span_percentile(span, 100).value;
	case SORT_BLOCKED:
		return split.blocked.state == AMOUNT_UNKNOWN ? split.off_cpu.value
							     : split.blocked.value;
	default:
		return 0;
	}
}

static int compare_ranked(const void *first, const void *second)
{
	const struct ranked *a = first, *b = second;

	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return strcmp(a->span->key.subject->name, b->span->key.subject->name);
}

static int compare_threads(const void *first, const void *second)
{
	const struct profile_thread *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(a->started_at, b->started_at);
}

static bool find_column(const struct profile *profile, const char *word, enum sort_key *key,
			int *column, struct text *problems)
{
	struct suggestion suggestion = suggestion_for(word);
	struct counter_field field;
	const char *counter = catalog_find(word, &field) ? field.name : word;

	for (size_t i = 0; i < ARRAY_SIZE(sort_words); i++) {
		suggestion_offer(&suggestion, sort_words[i].word);
		if (!text_same_word(word, sort_words[i].word))
			continue;
		*key = sort_words[i].key;
		if (!sort_words[i].counter)
			return true;
		counter = sort_words[i].counter;
	}
	for (unsigned int i = WALL + 1; i < profile->columns; i++) {
		suggestion_offer(&suggestion, profile->counters[i].name);
		if (text_same_word(counter, profile->counters[i].name)) {
			*column = (int)i;
			return true;
		}
	}
	if (counter != word)
		text_printf(problems,
			    "this trace has no counter '%s' to sort by; record it with -e\n",
			    counter);
	else
		suggestion_explain(&suggestion, "column", problems);
	return false;
}

bool profile_sort(struct profile *profile, const char *word, struct text *problems)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct ranked));
	enum sort_key key = SORT_SELF;
	int column = WALL;

	if (!find_column(profile, word, &key, &column, problems))
		return false;
	for (guint i = 0; i < profile->spans->len; i++) {
		struct span *span = profile->spans->pdata[i];
		struct ranked row = { span, rank_of(profile, span, key, column) };

		g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_ranked);
	for (guint i = 0; i < rows->len; i++)
		profile->spans->pdata[i] = g_array_index(rows, struct ranked, i).span;
	g_ptr_array_sort(profile->threads, compare_threads);
	return true;
}
