/* SPDX-License-Identifier: MIT */
#include "counter/names.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "counter/catalog.h"
#include "counter/pfm.h"

/* A name this close to a generic one is a typing error, and not worth loading libpfm4 for. */
#define TYPO_DISTANCE 2

struct modifiers {
	bool user, kernel, pinned;
};

static bool parse_modifiers(const char *letters, struct modifiers *modifiers)
{
	if (!*letters || letters[strspn(letters, "uUkKdD")])
		return false;
	modifiers->user = strpbrk(letters, "uU");
	modifiers->kernel = strpbrk(letters, "kK");
	modifiers->pinned = strpbrk(letters, "dD");
	return true;
}

static void to_lower_case(char *string)
{
	for (; *string; string++)
		if (*string != '_')
			*string = text_fold(*string);
}

static void set_name(struct counter_field *field, const char *name)
{
	struct text text = TEXT_IN(field->name);

	text_printf(&text, "%s", name);
}

/* Cuts the modifiers off "event:uk" or "pmu/terms/uk". */
static int split_modifiers(char *name, struct modifiers *modifiers, struct text *problems)
{
	char *slash = strrchr(name, '/'), *colon = strrchr(name, ':');

	if (!slash) {
		if (colon && parse_modifiers(colon + 1, modifiers))
			*colon = '\0';
		return 0;
	}
	if (slash == strchr(name, '/') || slash != strchr(strchr(name, '/') + 1, '/')) {
		text_printf(problems, "'%s' needs two slashes, as in cpu/event=0xc0/\n", name);
		return -EINVAL;
	}
	if (slash[1] && !parse_modifiers(slash + 1 + (slash[1] == ':'), modifiers)) {
		text_printf(problems, "unknown modifier in '%s'; use u, k or D\n", name);
		return -EINVAL;
	}
	slash[1] = '\0';
	return 0;
}

static int find_pmu_event(char *name, struct counter_field *field, struct text *problems)
{
	char *terms = strchr(name, '/');
	struct suggestion suggestion = suggestion_for(name);
	int error;

	to_lower_case(name);
	set_name(field, name);
	*terms++ = '\0';
	terms[strlen(terms) - 1] = '\0';
	if (!*name || !*terms || *name == '.') {
		text_printf(problems, "'%s' is incomplete; write it like cpu/event=0xc0/\n",
			    field->name);
		return -EINVAL;
	}
	error = pmu_encode(name, terms, &field->codes[0], problems);
	if (error != -ENODEV)
		return error;

	/* A PMU that other machines have is missing; one that is nearly a local one is mistyped. */
	pmu_for_each(suggestion_visit, &suggestion);
	if (suggestion.distance > 1) {
		field->missing = -ENODEV;
		return 0;
	}
	suggestion_explain(&suggestion, "PMU", problems);
	return -ENOENT;
}

/* perf's rNNN, and LTTng's raw:rNNN:NAME. */
static bool find_raw_event(const char *name, struct counter_field *field)
{
	const char *lttng = text_after_word(name, "raw:");
	const char *hex = text_after_word(lttng ? lttng : name, "r");
	struct text usual = TEXT_IN(field->name);
	size_t digits;

	if (hex && text_after_word(hex, "0x"))
		hex += 2;
	digits = hex ? strspn(hex, "0123456789abcdefABCDEF") : 0;
	if (!digits || digits > 16 || (hex[digits] && !(lttng && hex[digits] == ':')))
		return false;
	field->codes[0] = (struct event_code){ .type = PERF_TYPE_RAW,
					       .config = { strtoull(hex, NULL, 16) },
					       .on_core_pmu = true };
	text_printf(&usual, "r%.*s", (int)digits, hex);
	to_lower_case(field->name);
	return true;
}

static int find_tracepoint(const char *name, struct counter_field *field)
{
	char *colon;
	int error;

	set_name(field, name);
	to_lower_case(field->name);
	colon = strchr(field->name, ':');
	if (!colon || strchr(colon + 1, ':') || strchr(field->name, '.'))
		return -ENOENT;
	*colon = '\0';
	error = pmu_encode_tracepoint(field->name, colon + 1, &field->codes[0]);
	*colon = ':';
	return error;
}

static int explain_unknown(const struct suggestion *suggestion, int pfm_error,
			   struct text *problems)
{
	suggestion_explain(suggestion, "counter", problems);
	if (pfm_error == -ELIBACC)
		text_printf(problems,
			    "if it is a libpfm4 name, install libpfm4, and build with it\n");
	return -ENOENT;
}

/* A tracepoint, or a name of libpfm4's. */
static int find_foreign_event(char *name, struct counter_field *field, struct text *problems)
{
	struct suggestion suggestion = suggestion_for(name);
	char *colon = strchr(name, ':');
	int tracepoint_error, pfm_error;

	if (colon) {
		bool generic;

		*colon = '\0';
		generic = catalog_find(name, field) && !strchr(name, '_');
		*colon = ':';
		if (generic) {
			text_printf(problems, "unknown modifier in '%s'; use :u, :k, :uk or :D\n",
				    name);
			return -EINVAL;
		}
		field->kind = COUNTER_EVENT;
		field->code_count = 1;
	}
	catalog_suggest(&suggestion);
	if (suggestion.distance <= TYPO_DISTANCE && !strchr(name, '_'))
		return explain_unknown(&suggestion, 0, problems);

	tracepoint_error = find_tracepoint(name, field);
	if (!tracepoint_error)
		return 0;
	pfm_error = pfm_encode(name, &field->codes[0]);
	if (!pfm_error)
		return 0;
	if (tracepoint_error != -EACCES)
		return explain_unknown(&suggestion, pfm_error, problems);
	field->codes[0].type = PERF_TYPE_TRACEPOINT;
	field->missing = -ENOKEY;
	return 0;
}

static int find_event(char *name, bool with_foreign, struct counter_field *field,
		      struct text *problems)
{
	field->code_count = 1;
	if (strchr(name, '/'))
		return find_pmu_event(name, field, problems);
	if (catalog_find(name, field) || find_raw_event(name, field))
		return 0;
	return with_foreign ? find_foreign_event(name, field, problems) : -ENOENT;
}

/* These happen in the kernel alone, so perf counts 0 of them in user mode. */
static bool is_scheduler_count(const struct counter_field *field)
{
	return field->kind != COUNTER_EVENT && !counter_is_faults(field->kind);
}

static void apply_modifiers(struct counter_field *field, struct modifiers modifiers)
{
	struct event_code *code = &field->codes[0];
	char event[sizeof(field->name)];
	struct text name;

	/* Unprivileged perf prints "context-switches:u", and people copy that. */
	if (is_scheduler_count(field) || counter_is_clock(code))
		modifiers.user = modifiers.kernel = false;
	modifiers.pinned &= code->on_core_pmu;
	code->pinned = modifiers.pinned;
	if (modifiers.user || modifiers.kernel)
		counter_limit_scope(code, modifiers.user, modifiers.kernel);
	field->scope = counter_counted_scope(code);
	field->may_narrow = field->scope == SCOPE_ALL && !modifiers.kernel && !field->per_cpu &&
			    code->type != PERF_TYPE_TRACEPOINT && field->kind != COUNTER_SWITCHES &&
			    field->kind != COUNTER_MIGRATIONS;

	memcpy(event, field->name, sizeof(event));
	name = TEXT_IN(field->name);
	text_printf(&name, "%s%s", field->per_cpu ? "cpu:" : "", event);
	if (modifiers.user || modifiers.kernel || modifiers.pinned)
		text_printf(&name, "%s%s%s%s", strchr(event, '/') ? "" : ":",
			    modifiers.user ? "u" : "", modifiers.kernel ? "k" : "",
			    modifiers.pinned ? "D" : "");
}

/* On a hybrid CPU an event counts on one kind of core only, so a generic one takes several. */
static void spread_over_core_types(struct counter_field *field)
{
	struct event_code first = field->codes[0];
	uint32_t types[CORE_TYPES_MAX];
	unsigned int count;

	if (!field->code_count || !first.on_core_pmu)
		return;
	count = pmu_core_types(types);
	if (first.type != PERF_TYPE_HARDWARE && first.type != PERF_TYPE_HW_CACHE) {
		field->codes[0].core_type = count ? first.type : 0;
		return;
	}
	for (unsigned int i = 0; i < count; i++) {
		field->codes[i] = event_code_on(first, types[i]);
		field->code_count = count;
	}
}

static const char *strip_prefix(const char *typed, bool *per_cpu)
{
	const char *rest;

	if ((rest = text_after_word(typed, "perf:thread:")))
		return rest;
	*per_cpu = (rest = text_after_word(typed, "perf:cpu:")) ||
		   (rest = text_after_word(typed, "cpu:"));
	return rest ? rest : typed;
}

static int parse(const char *typed, bool with_foreign, struct counter_field *field,
		 struct text *problems)
{
	char name[COUNTER_NAME_MAX + 1];
	struct text copy = TEXT_IN(name);
	struct modifiers modifiers = { 0 };
	int error;

	*field = (struct counter_field){ 0 };
	if (strlen(typed) > COUNTER_NAME_MAX) {
		text_printf(problems, "'%.*s...' is over %d bytes; use a raw code such as r01c2\n",
			    30, typed, COUNTER_NAME_MAX);
		return -EINVAL;
	}
	text_printf(&copy, "%s", strip_prefix(typed, &field->per_cpu));
	error = split_modifiers(name, &modifiers, problems);
	if (!error)
		error = find_event(name, with_foreign, field, problems);
	if (error)
		return error;
	if (field->per_cpu && !field->code_count) {
		text_printf(problems, "'%s' exists only for a thread; remove 'cpu:'\n",
			    field->name);
		return -EINVAL;
	}
	apply_modifiers(field, modifiers);
	spread_over_core_types(field);
	return 0;
}

int counter_parse(const char *typed, struct counter_field *field, struct text *problems)
{
	return parse(typed, true, field, problems);
}

/* Tries the first `length` bytes of stem, between a prefix and a suffix. */
static bool parse_parts(const char *prefix, const char *stem, size_t length, const char *suffix,
			struct counter_field *field)
{
	char name[COUNTER_NAME_MAX + 1], unused[1];
	struct text text = TEXT_IN(name), problems = TEXT_IN(unused);

	text_printf(&text, "%s%.*s%s", prefix, (int)length, stem, suffix);
	return !text.truncated && !parse(name, false, field, &problems) && !field->missing;
}

bool counter_parse_identifier(const char *identifier, struct counter_field *field)
{
	const char *rest = text_after_word(identifier, "perf_thread_");
	const char *name = rest ? rest : identifier, *last = strrchr(name, '_');
	char modifier[8] = "", pmu[32];
	struct text suffix = TEXT_IN(modifier), prefix = TEXT_IN(pmu);
	size_t length = strlen(name), first;

	if (last && parse_modifiers(last + 1, &(struct modifiers){ 0 })) {
		text_printf(&suffix, ":%s", last + 1);
		length = (size_t)(last - name);
	}
	if (parse_parts("", name, length, modifier, field))
		return true;
	rest = text_after_word(name, "perf_cpu_");
	rest = rest ? rest : text_after_word(name, "cpu_");
	if (rest && rest < name + length &&
	    parse_parts("cpu:", rest, length - (size_t)(rest - name), modifier, field))
		return true;
	first = strcspn(name, "_");
	text_printf(&prefix, "%.*s/", (int)first, name);
	return first < length && !*modifier &&
	       parse_parts(pmu, name + first + 1, length - first - 1, "/", field);
}
