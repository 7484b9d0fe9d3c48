/* SPDX-License-Identifier: MIT */
/* The settings and counter-name parsers. */
#include <stdlib.h>
#include <string.h>

#include "counter/context.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *value = strndup((const char *)data, size), lines[1024];
	struct lttng_perf_context *context = context_new(READ_AUTO),
				  *again = context_new(READ_AUTO);
	struct settings settings = settings_defaults();
	struct text problems = TEXT_IN(lines);

	for (size_t id = 0; id < SETTING_COUNT; id++)
		setting_apply(&settings, id, value, "fuzzed", &problems);
	if (settings.buffer < BUFFER_MIN || settings.buffer > BUFFER_MAX ||
	    settings.buffer & (settings.buffer - 1) || settings.max_size < MAX_SIZE_MIN ||
	    settings.kinds & ~ALL_KINDS)
		abort();

	/* A counter's usual name, as the report prints it, must name that counter again. */
	context_add(context, value, &problems);
	for (unsigned int i = 0; i < context->count; i++)
		if (!context->fields[i].missing &&
		    (context_add(again, context->fields[i].name, &problems) ||
		     strcmp(again->fields[again->count - 1].name, context->fields[i].name) != 0))
			abort();
	context_free(context);
	context_free(again);
	free(value);
	return 0;
}
