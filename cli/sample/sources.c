/* SPDX-License-Identifier: MIT */
#include "sample/sources.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>

#include "counter/names.h"

#define DEFAULT_FREQUENCY 1000
#define PRECISION_MAX 3
/* The kernel raises a shorter period to this and does not say so, which would spoil the weights. */
#define CLOCK_PERIOD_MIN 10000

struct letters {
	bool user, kernel;
	unsigned int precision;
};

static bool take_letters(const char *word, struct letters *letters)
{
	if (!*word || word[strspn(word, "uUkKpP")])
		return false;
	for (; *word; word++) {
		letters->user |= g_ascii_tolower(*word) == 'u';
		letters->kernel |= g_ascii_tolower(*word) == 'k';
		letters->precision += g_ascii_tolower(*word) == 'p';
	}
	return true;
}

/* 1000, 10k or 1M. 0 for anything else. */
static uint64_t rate_of(const char *text)
{
	char *end;
	uint64_t rate = g_ascii_isdigit(*text) ? g_ascii_strtoull(text, &end, 10) : 0;
	const char *unit = rate && *end ? strchr("kKmM", *end) : NULL;

	if (!rate || rate > UINT64_C(1) << 40 || end[!!unit])
		return 0;
	return !unit ? rate : rate * (g_ascii_tolower(*unit) == 'k' ? 1000 : 1000000);
}

/* Cuts our own suffixes off the name. */
static bool take_suffixes(char *name, struct sample_source *source, struct letters *letters,
			  struct text *problems)
{
	char *slash = strrchr(name, '/'), *colon;

	while ((colon = strrchr(slash ? slash : name, ':'))) {
		const char *period = text_after_word(colon + 1, "period=");
		const char *frequency = text_after_word(colon + 1, "freq=");

		if (period || frequency) {
			uint64_t rate = rate_of(period ? period : frequency);

			if (!rate || source->period || source->frequency) {
				text_printf(problems,
					    "'%s' needs one period or freq above 0, as in "
					    "cpu-clock:freq=1000\n",
					    name);
				return false;
			}
			*(period ? &source->period : &source->frequency) = rate;
		} else if (strchr(colon, '=') && !strstr(name, "::")) {
			text_printf(problems, "unknown option in '%s'; use period=N or freq=N\n",
				    name);
			return false;
		} else if (!take_letters(colon + 1, letters)) {
			break;
		}
		*colon = '\0';
	}
	if (slash && take_letters(slash + 1, letters))
		slash[1] = '\0';
	return true;
}

static bool parse_one(char *name, struct sample_source *source, struct text *problems)
{
	struct counter_field *field = &source->field;
	struct letters letters = { 0 };

	*source = (struct sample_source){ 0 };
	if (!take_suffixes(name, source, &letters, problems) ||
	    counter_parse(name, field, problems))
		return false;
	if (!field->code_count || field->per_cpu) {
		text_printf(problems, "'%s' cannot be sampled; %s\n", field->name,
			    field->per_cpu ? "remove 'cpu:', and use 'record -a'"
					   : "for waiting, sample context-switches");
		return false;
	}
	if (source->period && source->period < CLOCK_PERIOD_MIN && counter_is_clock(field->codes)) {
		text_printf(problems, "the period of '%s' is in nanoseconds; give %d or more\n",
			    field->name, CLOCK_PERIOD_MIN);
		return false;
	}
	source->precision = MIN(letters.precision, PRECISION_MAX);
	source->off_cpu = field->kind == COUNTER_SWITCHES;
	if (!source->period && !source->frequency)
		*(source->off_cpu ? &source->period : &source->frequency) =
			source->off_cpu ? 1 : DEFAULT_FREQUENCY;
	/* A switch happens in the kernel, so leaving that out would leave nothing. */
	if ((!letters.user && !letters.kernel) || source->off_cpu)
		return true;
	for (unsigned int i = 0; i < field->code_count; i++)
		counter_limit_scope(&field->codes[i], letters.user, letters.kernel);
	field->may_narrow = false;
	g_strlcat(field->name, strchr(field->name, '/') ? "" : ":", sizeof(field->name));
	g_strlcat(field->name,
		  !letters.kernel ? "u"
		  : letters.user  ? "uk"
				  : "k",
		  sizeof(field->name));
	return true;
}

void sources_parse(const char *list, struct sample_sources *sources, struct text *problems)
{
	char name[COUNTER_NAME_MAX + 64];
	struct text item = TEXT_IN(name);
	struct sample_source source;

	while (list && text_next_item(&list, &item) && !problems->truncated) {
		bool repeated = false;

		if (!parse_one(name, &source, problems))
			continue;
		for (unsigned int i = 0; i < sources->count; i++)
			repeated |= !strcmp(sources->list[i].field.name, source.field.name);
		if (repeated) {
			text_printf(problems, "'%s' is named twice; keep one\n", source.field.name);
		} else if (sources->count == SOURCES_MAX - 1) {
			text_printf(problems, "more than %d events; shorten the list\n",
				    SOURCES_MAX - 1);
			return;
		} else {
			sources->list[sources->count++] = source;
		}
	}
}

void sources_add_branches(struct sample_sources *sources, struct text *problems)
{
	struct sample_source *source = &sources->list[sources->count];
	int facility = branch_facility_find();

	if (facility < 0) {
		text_printf(problems, "cannot trace branches: %s\n", branch_trouble(facility));
		return;
	}
	*source = (struct sample_source){ .is_branches = true,
					  .facility = (enum branch_facility)facility };
	counter_parse("cycles:u", &source->field, problems); /* for a code on each kind of core */
	g_strlcpy(source->field.name, "hardware branches", sizeof(source->field.name));
	sources->count++;
}
