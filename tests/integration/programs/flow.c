/* SPDX-License-Identifier: MIT */
/* Control flow, built with -finstrument-functions. */
#include <dlfcn.h>
#include <setjmp.h>
#include <ucontext.h>

#include "scenario.h"

static volatile int sink;

static NOINLINE void leaf(void)
{
	sink++;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	leaf();
}

static NOINLINE void calls(void)
{
	for (long i = number(0); i > 0; i--)
		leaf(); /* the call site of leaf */
	inlined();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static NOINLINE void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	sink++;
}

static void *descend_far(void *unused)
{
	descend(number(0));
	leaf();
	return unused;
}

static void recursion(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)256 << 20);
	CHECK(!pthread_create(&thread, &attributes, descend_far, NULL));
	join(thread);
}

static jmp_buf back;

static NOINLINE void thrower(void)
{
	longjmp(back, 1);
}

static NOINLINE void middle(void)
{
	thrower();
	sink++;
}

static NOINLINE void catcher(void)
{
	for (volatile int i = 0; i < 100; i++)
		if (!setjmp(back))
			middle();
	leaf();
	spin_ms(50);
}

static NOINLINE void roomy(void)
{
	volatile char buffer[1000000];

	buffer[0] = 0;
	sink += buffer[0];
}

/* Nothing after the jump shows that it has left two frames, until this one ends. */
static NOINLINE void quiet_catcher(void)
{
	if (!setjmp(back))
		middle();
	spin_ms(50);
	roomy();
	spin_ms(50);
}

static void jumps(void)
{
	catcher();
	quiet_catcher();
}

static ucontext_t scheduler, coroutines[2];

static NOINLINE void yielding(int self)
{
	swapcontext(&coroutines[self], &scheduler);
	leaf();
}

static NOINLINE void coroutine(int self)
{
	for (int i = 0; i < 50; i++)
		yielding(self);
}

static void swaps(void)
{
	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ .ss_sp = fresh_pages(16),
						    .ss_size = 16 * (size_t)getpagesize() };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int i = 0; i < 2 * 51; i++)
		swapcontext(&scheduler, &coroutines[i % 2]);
}

static NOINLINE void start_timer(void)
{
	lttng_perf_region_begin("timer");
}

static NOINLINE void stop_timer(void)
{
	lttng_perf_region_end("timer");
}

static void unbalanced(void)
{
	lttng_perf_region_end("never-begun");
	start_timer();
	spin_ms(20);
	stop_timer();

	lttng_perf_region_begin("first");
	lttng_perf_region_begin("second");
	lttng_perf_region_end("first");
	spin_ms(20);
	lttng_perf_region_begin("second");
	spin_ms(20);
	lttng_perf_region_end("second");
	lttng_perf_region_end("second");

	lttng_perf_region_begin("outer");
	lttng_perf_region_begin("never-ended");
	lttng_perf_region_end("outer");
	spin_ms(20);
}

/* Prints where each plugin's entry point was loaded. */
static void plugins(void)
{
	for (char **path = arguments; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);
		void (*run)(void) = plugin ? (void (*)(void))dlsym(plugin, "plugin_run") : NULL;

		CHECK(run);
		printf("%p\n", (void *)run);
		CHECK(!chdir("/"));
		run();
		CHECK(!dlclose(plugin));
	}
}

MAIN(SCENARIO(calls), SCENARIO(recursion), SCENARIO(jumps), SCENARIO(swaps), SCENARIO(unbalanced),
     SCENARIO(plugins))
