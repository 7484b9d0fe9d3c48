/* SPDX-License-Identifier: MIT */
/* The helper that the library starts when LTTNG_PERF_SAMPLE is set without `record`. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "command/command.h"
#include "sample/sampler.h"

int command_sample(int argc, char **argv)
{
	struct settings settings = settings_defaults();
	struct sample_plan plan = { 0 };
	char lines[4096], unused[1];
	struct text problems = TEXT_IN(lines), already_told = TEXT_IN(unused);
	struct sampler *sampler;
	guint64 pid;

	settings_from_environment(&settings, &already_told);
	if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXINT, &pid, NULL) ||
	    !settings.output) {
		complain("this is for the library's own use; try 'lttng-perf record --sample'");
		return STATUS_USAGE;
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	raise_descriptor_limit();
	plan.pid = (pid_t)pid;
	sampler = sampler_open(&plan, &settings, settings.output, &problems);
	if (settings.log != LOG_QUIET)
		complain_lines(lines);
	/* The program waits for the end of our output, and whoever reads its errors must not. */
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!sampler || chdir("/"))
		return STATUS_FAILED;
	sampler_run(sampler);
	sampler_close(sampler, &problems);
	return STATUS_OK;
}
