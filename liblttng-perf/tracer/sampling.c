/* SPDX-License-Identifier: MIT */
#include "tracer/sampling.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/sys.h"
#include "store/folder.h"
#include "tracer/process.h"

#define START_PATIENCE_SECONDS 10
#define VARIABLES_MAX 64

/* In its prefix, with or without a multiarch folder; in the build tree; or as configured. */
static bool find_command(struct text *path)
{
	static const char *const places[] = { "../bin", "../../bin", "../../cli" };
	Dl_info library;
	const char *slash = dladdr(&tracer, &library) ? strrchr(library.dli_fname, '/') : NULL;

	for (size_t i = 0; i <= ARRAY_SIZE(places); i++) {
		*path = text_in(path->data, path->size);
		if (i == ARRAY_SIZE(places))
			text_printf(path, BINDIR "/lttng-perf");
		else if (slash)
			text_printf(path, "%.*s/%s/lttng-perf", (int)(slash - library.dli_fname),
				    library.dli_fname, places[i]);
		if (!sys(SYS_faccessat, AT_FDCWD, path->data, X_OK))
			return true;
	}
	return false;
}

/* Raw calls throughout, so that no fork handler runs and no wrapper sees this. */
static void become_helper(char *const *argv, int ready)
{
	char *variables[VARIABLES_MAX + 1] = { 0 };
	size_t count = 0;

	for (char **entry = environ; *entry && count < VARIABLES_MAX; entry++)
		if (text_after_word(*entry, "LTTNG_PERF_") ||
		    text_after_word(*entry, "LD_LIBRARY_PATH="))
			variables[count++] = *entry;
	sys(SYS_setsid);
	if (sys(SYS_dup3, ready, STDOUT_FILENO, 0))
		sys(SYS_fcntl, STDOUT_FILENO, F_SETFD, 0);
	sys(SYS_close, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	sys(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t[2]){ 0 }, NULL, _NSIG / 8);
	sys(SYS_execve, argv[0], argv, variables);
}

/* The child in between has no exit signal, and init adopts the helper, so both go unseen. */
static int spawn(char *const *argv)
{
	int ready[2], error = (int)sys(SYS_pipe2, ready, O_CLOEXEC);
	long between = error ? error : sys(SYS_clone, 0);

	if (!between) {
		if (!sys(SYS_clone, SIGCHLD))
			become_helper(argv, ready[1]);
		sys(SYS_exit_group, 0);
	}
	if (error)
		return error;
	sys(SYS_close, ready[1]);
	if (between > 0) {
		sys(SYS_wait4, between, NULL, __WCLONE);
		sys(SYS_ppoll, &(struct pollfd){ .fd = ready[0] }, 1,
		    &(struct timespec){ .tv_sec = START_PATIENCE_SECONDS });
	}
	sys(SYS_close, ready[0]);
	return between < 0 ? (int)between : 0;
}

static bool would_adopt_helper(void)
{
	int is_subreaper = 0;

	sys(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

void sampling_start(void)
{
	static char command[PATH_MAX];
	const char *output = setting_value(SETTING_OUTPUT),
		   *sampled = environment_get(SETTINGS_SAMPLED_VARIABLE);
	char number[16];
	struct text path = TEXT_IN(command), pid = TEXT_IN(number);
	int error;

	if (!settings_need_sampler(&tracer.settings) || !output)
		return;
	text_printf(&pid, "%d", getpid());
	if (sampled && !strcmp(sampled, output))
		return;
	environment_set(SETTINGS_SAMPLED_VARIABLE, output);
	if (would_adopt_helper())
		log_printf(LOG_WARN, "nothing is sampled, as the sampler would become this "
				     "process's child; use 'lttng-perf record'");
	else if (!find_command(&path))
		log_printf(LOG_WARN, "nothing is sampled: that needs %s; install it", command);
	else if ((error = spawn((char *[]){ command, (char *)SAMPLER_COMMAND, number, NULL })))
		log_printf(LOG_WARN, "nothing is sampled: cannot start %s: %s", command,
			   error_text(error));
	else
		store_relaxed(&folder_session->sampled_pid, getpid());
}

void sampling_finish(void)
{
	if (compare_swap(&folder_session->sampled_pid, &(int32_t){ getpid() }, 0))
		session_await_samplers(folder_session);
}
