/* SPDX-License-Identifier: MIT */
/* Does not link the library. It loads it, and uses only what the loader gives it. */
#include <dlfcn.h>

#include "scenario.h"

static void (*begin)(const char *), (*end)(const char *);
static int (*read_context)(struct lttng_perf_context *, uint64_t *);
static struct lttng_perf_context *context;
static pthread_barrier_t step;

static void *uses_library(void *waits)
{
	uint64_t faults;

	begin("loaded");
	CHECK(!read_context(context, &faults) && faults != LTTNG_PERF_UNAVAILABLE);
	end("loaded");
	if (waits) {
		pthread_barrier_wait(&step);
		pthread_barrier_wait(&step);
	}
	return NULL;
}

static int perf_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "[perf_event]") != NULL;
	fclose(maps);
	return count;
}

static void loads_and_unloads(void)
{
	int (*create)(const char *, struct lttng_perf_context **);
	pthread_key_t key;
	pthread_t thread;
	void *library;

	/* Past 32 keys, the library cannot ask to be told of a thread's end. */
	for (long i = 0; i < number(1); i++)
		pthread_key_create(&key, NULL);
	CHECK((library = dlopen(arguments[0], RTLD_NOW)));
	begin = dlsym(library, "lttng_perf_region_begin");
	end = dlsym(library, "lttng_perf_region_end");
	create = dlsym(library, "lttng_perf_context_create");
	read_context = dlsym(library, "lttng_perf_context_read");
	CHECK(!create("page-faults", &context));
	for (int i = 0; i < 100; i++)
		join(start_thread(uses_library, NULL));
	CHECK(perf_mappings() < 30);

	pthread_barrier_init(&step, NULL, 2);
	thread = start_thread(uses_library, &step);
	pthread_barrier_wait(&step);
	CHECK(!dlclose(library));
	pthread_barrier_wait(&step);
	join(thread);
}

/* The plugin is to be found through this program's own RUNPATH. */
static void searches(void)
{
	CHECK(!dlerror());
	CHECK(dlopen(arguments[0], RTLD_NOW));
}

static void overflows_heap(void)
{
	char *volatile block = malloc(8);

	usleep(1);
	((volatile char *)block)[number(0)] = 1;
	free(block);
}

MAIN(SCENARIO(loads_and_unloads), SCENARIO(searches), SCENARIO(overflows_heap))
