/* SPDX-License-Identifier: MIT */
#include "command/sampling.h"

#include "command/command.h"

static void *run(void *sampler)
{
	sampler_run(sampler);
	return NULL;
}

bool sampling_start(struct sampling *sampling, pid_t pid, const struct settings *settings,
		    const char *trace)
{
	struct sample_plan plan = { .pid = pid, .from_exec = pid != EVERY_PROCESS };
	char lines[4096];
	struct text problems = TEXT_IN(lines);

	sampling->sampler = sampler_open(&plan, settings, trace, &problems);
	if (sampling->sampler && !problems.length) {
		sampling->thread = g_thread_try_new("sampler", run, sampling->sampler, NULL);
		if (!sampling->thread)
			text_printf(&problems,
				    "cannot start the sampler's thread; see 'ulimit -u'\n");
	}
	complain_lines(lines);
	return !problems.length;
}

void sampling_finish(struct sampling *sampling, bool discard)
{
	char lines[2048];
	struct text problems = TEXT_IN(lines);

	if (sampling->thread) {
		sampler_stop(sampling->sampler);
		g_thread_join(sampling->thread);
	}
	if (sampling->sampler)
		sampler_close(sampling->sampler, discard ? NULL : &problems);
	complain_lines(lines);
}
