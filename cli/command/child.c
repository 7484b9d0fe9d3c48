/* SPDX-License-Identifier: MIT */
#include "command/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command/command.h"

/* Long enough for the stragglers of an ordinary run, which deserve no message. */
#define QUIET_WAIT_SECONDS 1
/* What daemons get to end in, once we have been told to stop. */
#define GRACE_SECONDS 2

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

int child_start(struct child *child, char **argv)
{
	struct sigaction inherited;
	int failure[2], error = 0;

	sigemptyset(&child->awaited);
	sigaddset(&child->awaited, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&child->awaited, passed_on[i]);
	sigprocmask(SIG_BLOCK, &child->awaited, &child->original_mask);
	/* If SIGCHLD came to us ignored, the kernel would throw the program's status away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	/* Not posix_spawn(), which cannot hand an ignored SIGCHLD back. */
	if (pipe2(failure, O_CLOEXEC) || (child->pid = fork()) < 0) {
		complain("cannot start a process: %s", g_strerror(errno));
		return STATUS_RECORD_FAILED;
	}
	if (!child->pid) {
		sigaction(SIGCHLD, &inherited, NULL);
		sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
		execvp(argv[0], argv);
		error = errno;
		(void)!write(failure[1], &error, sizeof(error));
		_exit(STATUS_NOT_FOUND);
	}
	close(failure[1]);
	if (read(failure[0], &error, sizeof(error)) == sizeof(error)) {
		waitpid(child->pid, NULL, 0);
		complain("cannot run %s: %s", argv[0], g_strerror(error));
	}
	close(failure[0]);
	return !error ? 0 : error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* The orphans that we have adopted. They cannot be reused pids, since only we reap them. */
static void signal_daemons(int signal)
{
	g_autofree char *path = g_strdup_printf("/proc/self/task/%d/children", getpid()),
			*list = NULL;
	char *end;

	if (!g_file_get_contents(path, &list, NULL, NULL))
		return;
	for (const char *at = list; *at; at = end) {
		pid_t pid = (pid_t)strtol(at, &end, 10);

		if (pid <= 0)
			return;
		kill(pid, signal);
	}
}

/* Returns whether any child is left. */
static bool reap(struct child *child, int *status)
{
	int raw;
	pid_t pid;

	while ((pid = waitpid(-1, &raw, WNOHANG | __WALL)) > 0) {
		if (pid == child->pid) {
			*status = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
			child->pid = 0;
		}
	}
	return !pid;
}

static bool asks_to_stop(int signal)
{
	return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

static void wait_for_daemons(struct child *child, bool stopping, bool quiet)
{
	gint64 deadline = g_get_monotonic_time() +
			  (stopping ? GRACE_SECONDS : QUIET_WAIT_SECONDS) * (gint64)G_USEC_PER_SEC;
	int unused;

	while (reap(child, &unused)) {
		int signal = sigtimedwait(&child->awaited, NULL,
					  &(struct timespec){ .tv_nsec = 100 * MILLISECOND });

		if (signal > 0 && signal != SIGCHLD)
			signal_daemons(signal);
		if (asks_to_stop(signal) && !stopping) {
			stopping = true;
			deadline = g_get_monotonic_time() + GRACE_SECONDS * (gint64)G_USEC_PER_SEC;
		}
		if (g_get_monotonic_time() < deadline)
			continue;
		if (stopping)
			return;
		if (!quiet)
			complain("the program has ended; following what it left running (Ctrl-C "
				 "interrupts "
				 "that; --no-follow leaves it)");
		deadline = G_MAXINT64;
	}
}

int child_wait(struct child *child, bool follow_daemons, bool quiet)
{
	int status = STATUS_RECORD_FAILED, last_signal = 0;

	while (reap(child, &status) && child->pid) {
		siginfo_t info;
		int signal = sigwaitinfo(&child->awaited, &info);

		if (signal < 0 || signal == SIGCHLD)
			continue;
		last_signal = signal;
		/*
		 * The terminal's Ctrl-C has gone to the whole process group, and so to the program.
		 */
		if (info.si_code != SI_KERNEL || signal == SIGHUP || signal == SIGALRM ||
		    getpgid(child->pid) != getpgrp())
			kill(child->pid, signal);
	}
	if (follow_daemons)
		wait_for_daemons(child, asks_to_stop(last_signal), quiet);
	return status;
}

void child_release_signals(const struct child *child)
{
	/* Whatever is still pending was meant for the program. */
	while (sigtimedwait(&child->awaited, NULL, &(struct timespec){ 0 }) > 0)
		;
	/* A closed standard error must not replace the program's status with SIGPIPE. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
}
