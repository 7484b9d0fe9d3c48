/* SPDX-License-Identifier: MIT */
#include <errno.h>

#include "command/command.h"
#include "command/load.h"
#include "view/export.h"

enum target {
	TO_FOLDED,
	TO_PPROF
};

struct export_request {
	struct trace_request traces;
	int target;
	const char *output, *weight;
	bool spans;
};

static const char usage[] =
	"Usage: lttng-perf export --to FORMAT [FLAGS] DIR...\n\n"
	"Writes a trace for another tool. Stacks are those of the samples, if there are\n"
	"any, and otherwise those of the spans.\n\n"
	"      --to FORMAT      folded (for flame graphs) or pprof\n"
	"  -o, --output FILE    default: standard output\n"
	"  -w, --weight NAME    a sampled event or EVENT-samples; for spans, duration or a\n"
	"                       counter\n"
	"      --spans          the spans' stacks, even if there are samples\n"
	"      --in REGION      only the samples inside this region\n"
	"  -h, --help           show this help\n";

static void explain_weights(const struct stack_set *set, const char *wanted)
{
	g_autoptr(GString) names = g_string_new("");

	for (guint i = 0; i < set->metrics->len; i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "",
				       g_array_index(set->metrics, struct stack_metric, i).name);
	complain("this trace has not measured '%s'; weigh by one of: %s", wanted, names->str);
}

/* A weight that only the spans have chooses the spans. Returns the metric, or -1. */
static int choose_stacks(const struct export_request *request, struct profile *profile,
			 struct stack_set *set)
{
	g_autofree char *weight = request->weight ? g_strstrip(g_strdup(request->weight)) : NULL;
	int metric;

	*set = stacks_of_samples(profile);
	if (request->spans || !set->metrics->len || (weight && stack_set_find(set, weight) < 0)) {
		stack_set_clear(set);
		*set = stacks_of_spans(profile);
	}
	metric = weight ? stack_set_find(set, weight) : (int)set->usual_metric;
	if (metric < 0)
		explain_weights(set, weight);
	else if (g_array_index(set->metrics, struct stack_metric, metric).partial)
		complain("%s was only partly measured, so these weights are lower bounds", weight);
	return metric;
}

static int export(const struct export_request *request, struct profile *profile)
{
	struct stack_set set = { 0 };
	int metric;
	FILE *out;

	profile->keeps_calls = true;
	if (!load_profile(request->traces, profile))
		return STATUS_FAILED;
	warn_of_losses(profile);
	metric = choose_stacks(request, profile, &set);
	out = metric < 0 ? NULL : request->output ? fopen(request->output, "we") : stdout;
	if (out)
		(request->target == TO_FOLDED ? export_folded : export_pprof)(&set, (guint)metric,
									      out);
	stack_set_clear(&set);
	if (metric < 0)
		return STATUS_USAGE;
	if (out == stdout || (out && !(ferror(out) | fclose(out))))
		return STATUS_OK;
	complain("cannot write %s: %s", request->output, g_strerror(errno));
	return STATUS_FAILED;
}

int command_export(int argc, char **argv)
{
	static const char *const targets[] = { "folded", "pprof", NULL };
	static const struct option options[] = {
		{ "to", required_argument, NULL, 't' },
		{ "output", required_argument, NULL, 'o' },
		{ "weight", required_argument, NULL, 'w' },
		{ "spans", no_argument, NULL, 's' },
		{ "in", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct export_request request = { .target = -1 };
	struct profile *profile;
	int option, status;

	while ((option = next_option(argc, argv, ":o:w:h", options)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return STATUS_OK;
		}
		if (option == OPTION_BAD ||
		    (option == 't' && (request.target = choose_word("--to", optarg, targets)) < 0))
			return STATUS_USAGE;
		if (option == 'o')
			request.output = strcmp(optarg, "-") ? optarg : NULL;
		request.weight = option == 'w' ? optarg : request.weight;
		request.traces.region = option == 'i' ? optarg : request.traces.region;
		request.spans |= option == 's';
	}
	if (request.target < 0 || optind == argc) {
		complain("export takes --to and a trace folder; see 'lttng-perf export --help'");
		return STATUS_USAGE;
	}
	request.traces.folders = argv + optind;
	profile = profile_new(BY_NAME);
	status = export(&request, profile);
	profile_free(profile);
	return status;
}
