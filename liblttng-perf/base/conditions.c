/* SPDX-License-Identifier: MIT */
#include "base/conditions.h"

#include <string.h>

double take_decimal(const char **at)
{
	double number = 0, place = 1;
	bool fraction = false, digits = false;

	for (*at += strspn(*at, TEXT_SPACES);
	     (**at >= '0' && **at <= '9') || (**at == '.' && !fraction); ++*at) {
		if (**at == '.')
			fraction = true;
		else if (fraction)
			number += (**at - '0') * (place /= 10);
		else
			number = number * 10 + (**at - '0');
		digits |= **at != '.';
	}
	*at += strspn(*at, TEXT_SPACES);
	return digits ? number : -1;
}

double take_quantity(const char **at, bool *is_time)
{
	static const struct {
		const char *unit;
		double scale;
		bool is_time;
	} units[] = { { "ns", 1, true },   { "us", 1e3, true }, { "\xc2\xb5s", 1e3, true },
		      { "ms", 1e6, true }, { "s", 1e9, true },	{ "k", 1e3 },
		      { "m", 1e6 },	   { "g", 1e9 },	{ "", 1 } };
	double number = take_decimal(at);
	size_t i = 0;

	while (!text_after_word(*at, units[i].unit))
		i++;
	*at += strlen(units[i].unit);
	*at += strspn(*at, TEXT_SPACES);
	*is_time = units[i].is_time;
	return number < 0 ? -1 : number * units[i].scale;
}

bool condition_is_on_counter(const struct condition *condition)
{
	return !text_same_word(condition->name, "duration") &&
	       !text_same_word(condition->name, "blocked");
}

/* Returns where the next one starts. */
static const char *parse_one(struct conditions *conditions, const char *start,
			     struct text *problems)
{
	const char *sign = start + strcspn(start, "<>,"), *at, *end;
	struct condition condition;
	struct text name = TEXT_IN(condition.name);
	bool is_time = false, or_equal;
	double number;

	/* A comma between the slashes of pmu/a,b/ is part of the name. */
	if (memchr(start, '/', (size_t)(sign - start)))
		sign = start + strcspn(start, "<>");
	end = sign + strcspn(sign, ",");
	or_equal = *sign == '>' && sign[1] == '=';
	at = *sign == '>' ? sign + 1 + or_equal : end;
	number = take_quantity(&at, &is_time);
	text_add(&name, start, min_u64(strcspn(start, TEXT_SPACES), (size_t)(sign - start)));
	if (text_same_word(condition.name, "all") && sign == end)
		return end;
	if (number < 0 || number > 1e18 || at != end || !name.length)
		text_printf(problems,
			    "'%.*s' is not a condition; write it like duration>1ms or "
			    "page-faults>100\n",
			    (int)min_u64((size_t)(end - start), 80), start);
	else if (!is_time && number > 0 && !condition_is_on_counter(&condition))
		text_printf(problems, "'%.*s' needs a unit: ns, us, ms or s\n",
			    (int)min_u64((size_t)(end - start), 80), start);
	else if (conditions->count == CONDITIONS_MAX)
		text_printf(problems, "more than %d conditions; shorten the list\n",
			    CONDITIONS_MAX);
	else {
		condition.least = (uint64_t)(number + 0.001) + !or_equal;
		conditions->list[conditions->count++] = condition;
	}
	return end;
}

void conditions_parse(struct conditions *conditions, const char *list, struct text *problems)
{
	conditions->count = 0;
	while (*(list += strspn(list, TEXT_SPACES ",")) && !problems->truncated)
		list = parse_one(conditions, list, problems);
}
