/* SPDX-License-Identifier: MIT */
#include "base/suggest.h"

#include <limits.h>
#include <string.h>

#define COMPARED_MAX 63

/* Insertions, deletions, substitutions and swaps of neighbours. */
static unsigned int edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED_MAX), b_length = strnlen(b, COMPARED_MAX);
	uint8_t rows[3][COMPARED_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		uint8_t *row = rows[i % 3];
		const uint8_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			uint64_t best = i + j;

			if (i && j) {
				best = above[j - 1] + (text_fold(a[i - 1]) != text_fold(b[j - 1]));
				best = min_u64(best, min_u64(above[j], row[j - 1]) + 1);
			}
			if (i > 1 && j > 1 && text_fold(a[i - 1]) == text_fold(b[j - 2]) &&
			    text_fold(a[i - 2]) == text_fold(b[j - 1]))
				best = min_u64(best, two_above[j - 2] + 1U);
			row[j] = (uint8_t)best;
		}
	}
	return rows[a_length % 3][b_length];
}

struct suggestion suggestion_for(const char *typed)
{
	return (struct suggestion){ .typed = typed, .distance = UINT_MAX };
}

void suggestion_offer(struct suggestion *suggestion, const char *valid)
{
	unsigned int distance = edit_distance(suggestion->typed, valid);

	if (distance < suggestion->distance) {
		struct text nearest = TEXT_IN(suggestion->nearest);

		text_printf(&nearest, "%s", valid);
		suggestion->distance = distance;
	}
}

void suggestion_visit(const char *valid, void *suggestion)
{
	suggestion_offer(suggestion, valid);
}

void suggestion_explain(const struct suggestion *suggestion, const char *what, struct text *out)
{
	text_printf(out, "unknown %s '%.*s'", what, 80, suggestion->typed);
	if (suggestion->nearest[0])
		text_printf(out, "; did you mean '%s'?", suggestion->nearest);
	text_printf(out, "\n");
}
