/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <unistd.h>

#include "command/command.h"
#include "profile/order.h"
#include "read/symbols.h"
#include "read/trace.h"
#include "view/view.h"

#define DEFAULT_TOP 20
#define PROGRESS_AFTER_US 500000
#define PROGRESS_EVERY_US 100000

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV
};

struct report_request {
	struct trace_request traces;
	int format;
	int grouping;
	const char *sort;
	guint64 top;
};

static const struct report_request default_request = { .sort = "self", .top = DEFAULT_TOP };

static const char usage[] =
	"Usage: lttng-perf report [FLAGS] DIR...\n\n"
	"Says where a trace's time, page faults and waiting went. The traced program may\n"
	"have been killed, or may still be running. A folder may also hold LTTng's traces.\n\n"
	"  -f, --format FORMAT  table (default), json or csv\n"
	"      --by WHAT        a row for each name (default), thread, process, caller\n"
	"                       or host\n"
	"      --sort COLUMN    self (default), total, count, unfinished, p50, p99, max,\n"
	"                       name, cpu, blocked, preempted, or a counter's name\n"
	"  -n, --top N          rows in the table (default: 20; 0 for all)\n"
	"      --babeltrace     decode our own traces with libbabeltrace2 too, as a check\n"
	"  -h, --help           show this help\n";

static gint64 progress_due;
static bool progress_shown;

static void show_progress(uint64_t bytes_read, uint64_t bytes_in_all)
{
	if (g_get_monotonic_time() < progress_due)
		return;
	progress_due = g_get_monotonic_time() + PROGRESS_EVERY_US;
	progress_shown = true;
	fprintf(stderr, "\rReading the trace: %" PRIu64 "%%",
		100 * bytes_read / MAX(bytes_in_all, bytes_read + 1));
}

static bool load(struct trace_request traces, struct profile *profile)
{
	bool found;

	progress_due = g_get_monotonic_time() + PROGRESS_AFTER_US;
	traces.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
	found = trace_read(&traces, profile);
	profile_name_code(profile);
	if (progress_shown)
		fprintf(stderr, "\r%24s\r", "");
	for (guint i = 0; i < profile->problems->len; i++)
		complain("%s", (const char *)profile->problems->pdata[i]);
	return found;
}

static int report(const struct report_request *request, FILE *out)
{
	struct profile *profile = profile_new((enum grouping)request->grouping);
	g_autofree char *sort = g_strstrip(g_strdup(request->sort));
	char problem[256];
	struct text problems = TEXT_IN(problem);
	int status = STATUS_OK;

	if (!load(request->traces, profile)) {
		status = STATUS_FAILED;
	} else if (!profile_sort(profile, sort, &problems)) {
		complain_lines(problem);
		status = STATUS_USAGE;
	} else if (request->format == FORMAT_JSON) {
		view_json(profile, out);
	} else if (request->format == FORMAT_CSV) {
		view_csv(profile, out);
		if (profile->lost_events)
			complain("%" PRIu64 " events were lost, so these rows are incomplete",
				 profile->lost_events);
	} else {
		view_table(profile, out, request->top ? (unsigned int)request->top : G_MAXUINT);
	}
	profile_free(profile);
	return status;
}

void report_briefly(const char *trace, FILE *out)
{
	struct report_request request = default_request;

	request.traces.folders = (char *[]){ (char *)trace, NULL };
	report(&request, out);
}

int command_report(int argc, char **argv)
{
	static const char *const formats[] = { "table", "json", "csv", NULL };
	static const char *const groupings[] = {
		"name", "thread", "process", "caller", "host", NULL
	};
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "by", required_argument, NULL, 'b' },
		{ "sort", required_argument, NULL, 's' },
		{ "top", required_argument, NULL, 'n' },
		{ "babeltrace", no_argument, NULL, 'B' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct report_request request = default_request;
	bool valid = true;
	int option;

	while (valid && (option = next_option(argc, argv, ":f:n:h", options)) != -1) {
		switch (option) {
		case 'f':
			valid = (request.format = choose_word("--format", optarg, formats)) >= 0;
			break;
		case 'b':
			valid = (request.grouping = choose_word("--by", optarg, groupings)) >= 0;
			break;
		case 's':
			request.sort = optarg;
			break;
		case 'n':
			valid = g_ascii_string_to_unsigned(optarg, 10, 0, G_MAXUINT, &request.top,
							   NULL);
			if (!valid)
				complain("--top takes a number of rows, not '%s'", optarg);
			break;
		case 'B':
			request.traces.through_babeltrace = true;
			break;
		case 'h':
			fputs(usage, stdout);
			return STATUS_OK;
		default:
			valid = false;
		}
	}
	if (valid && optind == argc)
		complain("report takes a trace folder; see 'lttng-perf report --help'");
	if (!valid || optind == argc)
		return STATUS_USAGE;
	request.traces.folders = argv + optind;
	return report(&request, stdout);
}
