/* SPDX-License-Identifier: MIT */
/* Work with a planted split, and no instrumentation but regions. */
#include "scenario.h"

#define ROUNDS 2000000

static inline __attribute__((always_inline)) void grind(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("" ::: "memory"); /* the hot line */
}

/* Aligned alike, so that a round costs both the same. A call gives each a frame. */
static NOINLINE __attribute__((aligned(64))) void heavy(void)
{
	grind(3L * ROUNDS);
	CHECK(getpagesize());
}

static NOINLINE __attribute__((aligned(64))) void light(void)
{
	grind(ROUNDS);
	CHECK(getpagesize());
}

static uint64_t heavy_time, light_time;

static NOINLINE void timed(const char *region, void (*work)(void), uint64_t *time)
{
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	lttng_perf_region_begin(region);
	work();
	lttng_perf_region_end(region);
	*time += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static NOINLINE void *for_a_while(void *unused)
{
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < (uint64_t)number(0) * 1000000) {
		timed("parse", heavy, &heavy_time);
		timed("reply", light, &light_time);
	}
	return unused;
}

static void split(void)
{
	lttng_perf_region_begin("request");
	for_a_while(NULL);
	lttng_perf_region_end("request");
	printf("%llu %llu\n", (unsigned long long)heavy_time, (unsigned long long)light_time);
}

static void *named_worker(void *unused)
{
	pthread_setname_np(pthread_self(), "late");
	return for_a_while(unused);
}

static void family(void)
{
	pid_t child = fork();

	if (!child) {
		for_a_while(NULL);
		_exit(0);
	}
	reap(child);
	join(start_thread(named_worker, NULL));
	CHECK(waitpid(-1, NULL, __WALL) < 0 && errno == ECHILD);
}

static NOINLINE void fault_in(void)
{
	touch(fresh_pages(5000), 5000);
}

static NOINLINE void wait_long(void)
{
	CHECK(!usleep(200000));
}

static void faults_and_waits(void)
{
	sigset_t pending;

	fault_in();
	wait_long();
	CHECK(!sigpending(&pending) && sigisemptyset(&pending));
}

static void flood(void)
{
	puts("ready");
	CHECK(getchar() == '\n');
	for (int i = 0; i < 8; i++)
		fault_in();
	puts("done");
	CHECK(getchar() == '\n');
}

/* Runs a copy of some machine code that the process names in its map, as a JIT does. */
static void jit(void)
{
#if defined(__x86_64__)
	static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
	char *code = fresh_pages(1), path[64];
	FILE *map;

	memcpy(code, count_down, sizeof(count_down));
	CHECK(!mprotect(code, sizeof(count_down), PROT_READ | PROT_EXEC));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	CHECK(map && fprintf(map, "%lx 6 JS:*hot; <loop>\n", (unsigned long)code) > 0 &&
	      !fclose(map));
	puts(path);
	((void (*)(long))(void *)code)(300000000);
#endif
}

MAIN(SCENARIO(split), SCENARIO(family), SCENARIO(faults_and_waits), SCENARIO(flood), SCENARIO(jit))
