/* SPDX-License-Identifier: MIT */
#include "command/command.h"
#include "read/rings.h"

static const char usage[] =
	"Usage: lttng-perf recover DIR\n\n"
	"Moves the events that killed processes left in their rings into their streams,\n"
	"so that babeltrace2 and Trace Compass see them. 'lttng-perf report' does not\n"
	"need this. It leaves running processes alone, and is safe to repeat.\n\n"
	"  -h, --help  show this help\n";

int command_recover(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int option = next_option(argc, argv, ":h", options), error;
	struct recovery recovery;
	const char *trace;
	bool failed;

	if (option == 'h') {
		fputs(usage, stdout);
		return STATUS_OK;
	}
	if (option != -1 || !(trace = trace_argument(argc, argv)))
		return STATUS_USAGE;

	error = trace_recover(trace, &recovery);
	for (guint i = 0; i < recovery.failures->len; i++)
		complain("cannot recover %s", (const char *)recovery.failures->pdata[i]);
	if (error)
		complain("cannot read %s: %s", trace, g_strerror(-error));
	else if (!recovery.processes)
		complain("there is no trace in %s", trace);
	else
		printf("Rings recovered: %u\n", recovery.recovered);
	if (recovery.running)
		printf("Rings left alone, as their processes still run: %u\n", recovery.running);
	failed = error || !recovery.processes || recovery.failures->len;
	g_ptr_array_unref(recovery.failures);
	return failed ? STATUS_FAILED : STATUS_OK;
}
