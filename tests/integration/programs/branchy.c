/* SPDX-License-Identifier: MIT */
/* For -fsanitize-coverage=trace-pc: known branches, and then a crash. */
#include "scenario.h"

static volatile int sink;

static NOINLINE void even(void)
{
	sink++;
}

static NOINLINE void third(void)
{
	sink--;
}

static NOINLINE void hidden(void)
{
	sink = 0;
}

static NOINLINE void fail(void)
{
	raise(SIGSEGV); /* the last block */
}

static NOINLINE void parse(int value)
{
	if (value % 2 == 0)
		even();
	if (value % 3 == 0)
		third();
	if (value < 0)
		fail();
	sink++;
}

static void *count_up(void *unused)
{
	for (int i = 0; i < 6000; i++)
		parse(i);
	return unused;
}

static void crash(void)
{
	struct sigaction action;
	pid_t child;

	CHECK(!sigaction(SIGSEGV, NULL, &action) && action.sa_handler == SIG_DFL);
	join(start_thread(count_up, NULL));
	lttng_perf_suspend();
	hidden();
	lttng_perf_resume();
	child = fork();
	count_up(NULL);
	if (!child)
		_exit(0);
	reap(child);
	lttng_perf_snapshot();
	parse(-1);
}

MAIN(SCENARIO(crash))
