/* SPDX-License-Identifier: MIT */
/* Work whose counts are known. */
#include <sys/prctl.h>
#include <threads.h>

#include "scenario.h"

static struct rusage usage(void)
{
	struct rusage now;

	getrusage(RUSAGE_THREAD, &now);
	return now;
}

/* Prints the kernel's own account of a region that runs work. */
static void accounted(const char *name, void (*work)(void))
{
	struct rusage before = usage(), after;
	uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), wall = clock_ns(CLOCK_MONOTONIC);

	lttng_perf_region_begin(name);
	work();
	lttng_perf_region_end(name);
	wall = clock_ns(CLOCK_MONOTONIC) - wall;
	cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	after = usage();
	printf("{\"name\": \"%s\", \"wall\": %lu, \"cpu\": %lu, \"voluntary\": %ld, "
	       "\"preemptions\": %ld}\n",
	       name, wall, cpu, after.ru_nvcsw - before.ru_nvcsw,
	       after.ru_nivcsw - before.ru_nivcsw);
}

static void naps(void)
{
	for (int i = 0; i < 20; i++)
		nap_1ms();
}

static void spin(void)
{
	spin_ms(100);
}

static void basics(void)
{
	regions("warm", 1);
	lttng_perf_region_begin("outer");
	for (int i = 0; i < 10; i++)
		faulting_region("touch", 100);
	lttng_perf_region_end("outer");
	accounted("naps", naps);
	accounted("spin", spin);
}

static void kernel_faults(void)
{
	char *memory = fresh_pages(100);
	int zero = open("/dev/zero", O_RDONLY);

	CHECK(read(zero, fresh_pages(1), 1) == 1);
	lttng_perf_region_begin("read");
	CHECK(read(zero, memory, 100 * (size_t)getpagesize()) > 0);
	lttng_perf_region_end("read");
}

static void *compete(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		sched_yield();
	return NULL;
}

static void *hog(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		;
	return NULL;
}

static void beside(void *(*rival)(void *), const char *name, void (*work)(void))
{
	bool stop = false;
	pthread_t thread;

	run_on_cpu(sched_getcpu());
	thread = start_thread(rival, &stop);
	regions("warm", 1);
	accounted(name, work);
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	join(thread);
}

static void preempted(void)
{
	beside(hog, "spin", spin);
}

static void yields(void)
{
	for (int i = 0; i < 5000; i++)
		sched_yield();
}

static void yields_and_sleeps(void)
{
	for (int i = 0; i < 3000; i++) {
		sched_yield();
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000 }, NULL);
	}
}

/* Far more switches between two events than the kernel's ring holds. */
static void overflow(void)
{
	beside(compete, "yields", yields);
	beside(compete, "mixed", yields_and_sleeps);
	accounted("naps", naps);
}

static void migrations(void)
{
	run_on_cpu(0);
	regions("stays", 1);
	lttng_perf_region_begin("hops");
	for (long i = 1; i <= number(0); i++)
		run_on_cpu((int)(i % 2));
	lttng_perf_region_end("hops");
	accounted("naps", naps);
}

static void empty_regions(void)
{
	long half = number(0) / 2, folder = number(1);

	regions("empty", 1);
	syscall(SYS_getpid); /* brings in the code */
	lttng_perf_region_begin("outer");
	regions("empty", half);
	/* Writeback protects the ring's pages again, so that our stores fault once more. */
	syscall(SYS_syncfs, folder);
	regions("empty", half - 1);
	lttng_perf_region_end("outer");
}

static void many_regions(void)
{
	regions("many", number(0));
}

static void named(void)
{
	char reused[4096];

	for (char **name = arguments; *name; name++) {
		snprintf(reused, sizeof(reused), "%s", *name);
		regions(reused, 1);
	}
	prctl(PR_SET_NAME, arguments[0]);
	regions(NULL, 1);
}

static void distinct_names(void)
{
	char name[32];

	for (long i = 0; i < number(0); i++) {
		snprintf(name, sizeof(name), "name-%ld", i);
		regions(name, 1);
	}
}

static void timestamps(void)
{
	for (int i = 0; i < 3000; i++) {
		lttng_perf_region_tag(clock_ns(CLOCK_MONOTONIC));
		regions("filler", i % 50);
		if (i % 100 == 0)
			usleep((useconds_t)i * 7);
	}
}

static void *worker(void *name)
{
	pthread_setname_np(pthread_self(), name);
	faulting_region("work", 50);
	return NULL;
}

static void *silent(void *unused)
{
	touch(fresh_pages(300), 300);
	return unused;
}

static void *busy(void *unused)
{
	regions("busy", 50000);
	return unused;
}

static void churn(void)
{
	for (int round = 0; round < 100; round++) {
		pthread_t pair[] = { start_thread(worker, (void *)"left"),
				     start_thread(worker, (void *)"right") };

		join(pair[0]);
		join(pair[1]);
	}
	join(start_thread(silent, NULL));
	join(start_thread(busy, NULL));
}

static pthread_barrier_t started;

static void *lingers(void *name)
{
	pthread_setname_np(pthread_self(), name);
	touch(fresh_pages(200), 200);
	pthread_barrier_wait(&started);
	if (!strcmp(name, "sleeper"))
		pause();
	return hog(&(bool){ false });
}

static void on_key_release(void *unused)
{
	(void)unused;
	regions("in-destructor", 1);
}

static int first_seen_at_its_end(void *key)
{
	return pthread_setspecific(*(pthread_key_t *)key, key);
}

static void alive_at_exit(void)
{
	pthread_key_t key;
	thrd_t brief;

	pthread_key_create(&key, on_key_release);
	pthread_barrier_init(&started, NULL, 3);
	start_thread(lingers, (void *)"sleeper");
	start_thread(lingers, (void *)"spinner");
	pthread_barrier_wait(&started);
	CHECK(thrd_create(&brief, first_seen_at_its_end, &key) == thrd_success);
	thrd_join(brief, NULL);
	usleep(200000);
}

static void events_switched_off(void)
{
	faulting_region("before", 10);
	lttng_perf_region_begin("across");
	prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
	touch(fresh_pages(10), 10);
	prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0);
	lttng_perf_region_end("across");
	faulting_region("after", 10);
}

/* Prints what each counter gained over 100 faults and 20 sleeps, after `count` idle reads. */
static void context(void)
{
	uint64_t before[32], after[32];
	struct lttng_perf_context *counters;
	char *memory = fresh_pages(100);

	CHECK(!lttng_perf_context_create(arguments[0], &counters));
	for (long i = 0; i <= number(1); i++)
		CHECK(!lttng_perf_context_read(counters, after));
	usleep(1);
	touch(fresh_pages(1), 1);
	CHECK(!lttng_perf_context_read(counters, before));
	touch(memory, 100);
	naps();
	CHECK(!lttng_perf_context_read(counters, after));
	for (unsigned int i = 0; i < lttng_perf_context_count(counters); i++) {
		struct lttng_perf_counter_info info;

		CHECK(!lttng_perf_context_describe(counters, i, &info));
		if (after[i] == LTTNG_PERF_UNAVAILABLE)
			printf("{\"name\": \"%s\", \"gain\": null}\n", info.name);
		else
			printf("{\"name\": \"%s\", \"gain\": %lu, \"source\": \"%s\", \"scope\": "
			       "\"%s\"}\n",
			       info.name, after[i] - before[i], info.source, info.scope);
	}
	lttng_perf_context_destroy(counters);
}

static void counted_loop(void)
{
	lttng_perf_region_begin("loop");
	for (long round = number(0); round > 0; round--)
		__asm__ volatile("" : "+r"(round));
	lttng_perf_region_end("loop");
}

MAIN(SCENARIO(basics), SCENARIO(kernel_faults), SCENARIO(preempted), SCENARIO(overflow),
     SCENARIO(migrations), SCENARIO(empty_regions), SCENARIO(many_regions), SCENARIO(named),
     SCENARIO(distinct_names), SCENARIO(timestamps), SCENARIO(churn), SCENARIO(alive_at_exit),
     SCENARIO(events_switched_off), SCENARIO(context), SCENARIO(counted_loop))
