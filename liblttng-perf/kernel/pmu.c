/* SPDX-License-Identifier: MIT */
#include "kernel/pmu.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/borrow.h"
#include "base/listing.h"
#include "base/sys.h"

#define PATH_SIZE 384
#define TERM_MAX 96

const char *pmu_sysfs_root = "/sys/bus/event_source/devices";
const char *pmu_tracefs_root = "/sys/kernel/tracing";

static int read_attribute(const char *pmu, const char *folder, const char *name, char *value,
			  size_t size)
{
	char path[PATH_SIZE];
	struct text text = TEXT_IN(path);

	text_printf(&text, "%s/%s/%s%s", pmu_sysfs_root, pmu, folder, name);
	return read_small_file(path, value, size);
}

struct listing {
	const char *path;
	void (*visit)(const char *name, void *argument);
	void *argument;
};

static int visit_entry(int folder, const char *name, void *argument)
{
	const struct listing *listing = argument;

	(void)folder;
	/* This also leaves out an alias's NAME.scale and NAME.unit. */
	if (!strchr(name, '.'))
		listing->visit(name, listing->argument);
	return 0;
}

static int list_folder(void *listing)
{
	return for_each_name(AT_FDCWD, ((struct listing *)listing)->path, visit_entry, listing);
}

static void for_each_in(const char *pmu, const char *folder,
			void (*visit)(const char *name, void *argument), void *argument)
{
	char path[PATH_SIZE];
	struct text text = TEXT_IN(path);

	text_printf(&text, "%s/%s/%s", pmu_sysfs_root, pmu, folder);
	with_descriptors(list_folder, &(struct listing){ path, visit, argument }, -1);
}

void pmu_for_each(void (*visit)(const char *name, void *argument), void *argument)
{
	for_each_in(".", ".", visit, argument);
}

void pmu_for_each_alias(const char *pmu, void (*visit)(const char *name, void *argument),
			void *argument)
{
	for_each_in(pmu, "events", visit, argument);
}

static bool read_type(const char *pmu, uint32_t *type)
{
	char value[16];

	if (read_attribute(pmu, "", "type", value, sizeof(value)) <= 0)
		return false;
	*type = (uint32_t)strtoul(value, NULL, 10);
	return true;
}

/* A PMU that serves one kind of core lists them in "cpus". Uncore PMUs have "cpumask". */
static bool lists_its_cores(const char *pmu)
{
	char value[4];

	return read_attribute(pmu, "", "cpus", value, sizeof(value)) > 0;
}

struct core_types {
	uint32_t *types;
	unsigned int count;
};

static void note_core_type(const char *pmu, void *argument)
{
	struct core_types *found = argument;

	if (found->count < CORE_TYPES_MAX && lists_its_cores(pmu))
		found->count += read_type(pmu, &found->types[found->count]);
}

unsigned int pmu_core_types(uint32_t types[CORE_TYPES_MAX])
{
	struct core_types found = { types, 0 };

	pmu_for_each(note_core_type, &found);
	return found.count > 1 ? found.count : 0;
}

bool pmu_is_core(uint32_t type)
{
	uint32_t types[CORE_TYPES_MAX];
	struct core_types found = { types, 0 };

	if (type < PERF_TYPE_MAX)
		return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ||
		       type == PERF_TYPE_RAW;
	pmu_for_each(note_core_type, &found);
	while (found.count && types[found.count - 1] != type)
		found.count--;
	return found.count;
}

bool pmu_exists(const char *pmu)
{
	return read_type(pmu, &(uint32_t){ 0 });
}

/* Spreads value over the bits that a format such as "config:0-7,32-35" names. */
static bool deposit(const char *format, uint64_t value, struct event_code *code)
{
	const char *at = text_after_word(format, "config");
	uint64_t *config = &code->config[0];

	if (at && (*at == '1' || *at == '2'))
		config += *at++ - '0';
	if (!at || *at != ':')
		return false;
	do {
		char *end;
		unsigned long bit = strtoul(at + 1, &end, 10), last = bit;

		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		for (; bit <= last && bit < 64; bit++, value >>= 1)
			*config = (*config & ~((uint64_t)1 << bit)) | (value & 1) << bit;
		at = end;
	} while (*at == ',');
	return !value;
}

static int explain_unknown_term(const char *pmu, const char *term, struct text *problems)
{
	struct suggestion suggestion = suggestion_for(term);

	for_each_in(pmu, "format", suggestion_visit, &suggestion);
	pmu_for_each_alias(pmu, suggestion_visit, &suggestion);
	suggestion_explain(&suggestion, "PMU term", problems);
	return -EINVAL;
}

/* Applies NAME=VALUE, or NAME for NAME=1. -ENOENT if the PMU has no such field. */
static int apply_field(const char *pmu, char *term, struct event_code *code, struct text *problems)
{
	char format[TERM_MAX], *value_text = strchr(term, '='), *end;
	struct text text = TEXT_IN(format);
	uint64_t value = 1;

	if (value_text) {
		*value_text++ = '\0';
		errno = 0;
		value = strtoull(value_text, &end, text_after_word(value_text, "0x") ? 16 : 10);
		if (*end || *value_text < '0' || *value_text > '9' || errno) {
			text_printf(problems, "'%s' is not a number; write %s=12 or %s=0xc\n",
				    value_text, term, term);
			return -EINVAL;
		}
	}
	if (!strcmp(term, "config") || !strcmp(term, "config1") || !strcmp(term, "config2"))
		text_printf(&text, "%s:0-63", term);
	else if (read_attribute(pmu, "format/", term, format, sizeof(format)) <= 0)
		return -ENOENT;
	if (deposit(format, value, code))
		return 0;
	text_printf(problems,
		    "the value of '%s' does not fit its bits (%.*s); give a smaller one\n", term,
		    (int)strcspn(format, "\n"), format);
	return -EINVAL;
}

static int apply_alias(const char *pmu, const char *alias, struct event_code *code,
		       struct text *problems)
{
	char definition[256], term[TERM_MAX];
	struct text item = TEXT_IN(term);
	const char *terms = definition;
	int error = 0;

	if (read_attribute(pmu, "events/", alias, definition, sizeof(definition)) <= 0)
		return -ENOENT;
	/* "NAME=?" leaves the value to the user's own terms. */
	while (!error && text_next_item(&terms, &item))
		error = strchr(term, '?') ? 0 : apply_field(pmu, term, code, problems);
	return error;
}

int pmu_encode(const char *pmu, const char *terms, struct event_code *code, struct text *problems)
{
	char term[TERM_MAX];
	struct text item = TEXT_IN(term);
	int error = 0;

	*code = (struct event_code){ 0 };
	if (!read_type(pmu, &code->type))
		return -ENODEV;
	code->on_core_pmu = code->type == PERF_TYPE_RAW || lists_its_cores(pmu);

	while (!error && text_next_item(&terms, &item)) {
		error = apply_field(pmu, term, code, problems);
		if (error == -ENOENT)
			error = apply_alias(pmu, term, code, problems);
		if (error == -ENOENT)
			error = explain_unknown_term(pmu, term, problems);
	}
	return error;
}

int pmu_encode_tracepoint(const char *system, const char *name, struct event_code *code)
{
	char path[PATH_SIZE], id[24];
	struct text text = TEXT_IN(path);
	int length;

	text_printf(&text, "%s/events/", pmu_tracefs_root);
	if (sys(SYS_faccessat, AT_FDCWD, path, X_OK))
		return -EACCES;
	text_printf(&text, "%s/%s/id", system, name);
	length = read_small_file(path, id, sizeof(id));
	if (length <= 0)
		return length == -EACCES ? -EACCES : -ENOENT;
	*code = (struct event_code){ .type = PERF_TYPE_TRACEPOINT,
				     .config = { strtoull(id, NULL, 10) } };
	return 0;
}
