/* SPDX-License-Identifier: MIT */
/*
 * Usage: victim PROGRESS-FILE
 *
 * Two threads and a signal handler emit numbered tags until the process is killed. Each notes in
 * the file how many of its calls have returned.
 */
#include "../integration/programs/scenario.h"

#define HANDLER 2

static volatile uint64_t *progress;

static void emit_next(uint64_t source)
{
	lttng_perf_region_tag(source << 32 | progress[8 * source]);
	progress[8 * source]++;
}

static void on_alarm(int signal)
{
	(void)signal;
	emit_next(HANDLER);
}

static void *emit_for_ever(void *source)
{
	for (;;) {
		emit_next((uintptr_t)source);
		for (volatile int pause = 0; pause < 100; pause++)
			;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	sigset_t alarm;

	CHECK(argc == 2);
	progress = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
	CHECK(progress != MAP_FAILED);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	start_thread(emit_for_ever, (void *)1);
	on_signal(SIGALRM, on_alarm, 0);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	alarm_us(40, true);
	emit_for_ever(0);
}
