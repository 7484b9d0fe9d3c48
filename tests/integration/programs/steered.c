/* SPDX-License-Identifier: MIT */
/* Planted work for sessions that the test steers while the program waits on its input. */
#include "scenario.h"

#define PLAIN static __attribute__((no_instrument_function))

static NOINLINE void fault_in(char *memory)
{
	touch(memory, 30);
}

static NOINLINE void nap(void)
{
	nap_1ms();
}

PLAIN void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int i = 0; i < 10; i++) {
		faulting_region("touch", 100);
		fault_in(fresh_pages(30));
		nap();
	}
	return unused;
}

PLAIN void planted(void)
{
	pthread_t other = start_thread(work, NULL);

	join(other);
	join(start_thread(work, NULL));
	puts("done");
}

PLAIN void await_line(const char *said)
{
	char line[8];

	puts(said);
	CHECK(fgets(line, sizeof(line), stdin));
}

/* Each "open" region spans a pause, in which the test acts. */
PLAIN void phases(void)
{
	for (long phase = 0; phase < number(0); phase++) {
		for (int i = 0; i < 10; i++) {
			faulting_region("touch", 100);
			nap();
		}
		lttng_perf_region_begin("open");
		await_line("paused");
		lttng_perf_region_end("open");
	}
}

PLAIN void flood(void)
{
	for (long i = 0; i < number(0); i++) {
		lttng_perf_region_begin("outer");
		regions("inner", 3);
		lttng_perf_region_end("outer");
	}
}

static NOINLINE void leaf(void)
{
	__asm__ volatile("");
}

PLAIN void calls(void)
{
	for (long i = 0; i < number(0); i++)
		leaf();
	await_line("paused");
}

PLAIN void faults(void)
{
	for (long i = 0; i < number(0); i++) {
		char *memory = fresh_pages(30);

		fault_in(memory);
		munmap(memory, 30 * (size_t)getpagesize());
	}
}

PLAIN void family(void)
{
	pid_t child = fork();

	faulting_region(child ? "parent" : "child", 40);
	if (!child)
		exit(0);
	reap(child);
	CHECK(!daemon(1, 1));
	faulting_region("daemon", 40);
	puts("done");
}

static volatile long handled;

PLAIN void in_handler(int signal)
{
	(void)signal;
	regions("handler", 1);
	leaf();
	handled++;
}

PLAIN void signals(void)
{
	long rounds = 0;

	leaf();
	on_signal(SIGALRM, in_handler, 0);
	alarm_us(50, true);
	for (errno = EDOM; handled < 500; rounds++) {
		regions("main", 1);
		leaf();
		CHECK(errno == EDOM);
	}
	alarm_us(0, false);
	printf("%ld %ld\n", rounds, handled);
}

static pthread_t pool;
static volatile bool pool_ends;

PLAIN void *pool_worker(void *unused)
{
	while (!pool_ends)
		nap();
	return unused;
}

PLAIN void start_pool(void)
{
	pool_ends = false;
	pool = start_thread(pool_worker, NULL);
}

PLAIN void stop_pool(void)
{
	pool_ends = true;
	join(pool);
}

/* As OpenBLAS does. */
PLAIN void pool_across_fork(void)
{
	start_pool();
	pthread_atfork(stop_pool, start_pool, start_pool);
	family();
}

PLAIN void leave(int signal)
{
	exit(signal != SIGALRM); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do it */
}

PLAIN void exit_in_handler(void)
{
	on_signal(SIGALRM, leave, 0);
	alarm_us(20000, false);
	regions("busy", FOR_EVER);
}

static volatile bool allocating;

PLAIN void mark(int signal)
{
	lttng_perf_region_tag((uint64_t)signal);
	handled = 1;
}

PLAIN void *allocate(void *unused)
{
	for (; !handled; allocating = true) {
		void *volatile block = malloc(5000);

		free(block);
	}
	return unused;
}

/* Each thread's first event is a signal handler's, which has most likely interrupted malloc. */
PLAIN void first_event_in_handler(void)
{
	on_signal(SIGUSR1, mark, 0);
	for (int i = 0; i < 30; i++) {
		pthread_t thread;

		handled = allocating = false;
		thread = start_thread(allocate, NULL);
		while (!allocating)
			usleep(100);
		pthread_kill(thread, SIGUSR1);
		join(thread);
	}
}

MAIN(SCENARIO(planted), SCENARIO(phases), SCENARIO(flood), SCENARIO(calls), SCENARIO(family),
     SCENARIO(signals), SCENARIO(pool_across_fork), SCENARIO(exit_in_handler), SCENARIO(faults),
     SCENARIO(first_event_in_handler))
