/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <glib.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <lttng-perf/lttng-perf.h>

#include "unit.h"

#define THREADS 8

static struct lttng_perf_context *context;
static pthread_barrier_t barrier;

/* Lines of /proc/self/maps that hold the word, plus descriptors that are perf events. */
static int kernel_objects(void)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	g_autofree char *maps = NULL;
	int count = 0;

	ck_assert(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
	for (const char *at = maps; (at = strstr(at, "[perf_event]")); at++)
		count++;
	for (const char *name; (name = g_dir_read_name(descriptors));) {
		g_autofree char *path = g_strconcat("/proc/self/fd/", name, NULL);
		g_autofree char *target = g_file_read_link(path, NULL);

		count += target && strstr(target, "[perf_event]");
	}
	return count;
}

static const struct {
	const char *list;
	int error;
} refusals[] = {
	{ "page-faults,faults", -EEXIST },
	{ "cs,perf:thread:context-switches", -EEXIST },
	{ "faults,fualts", -ENOENT },
	{ "faults,faults,fualts", -ENOENT },
	{ " , ", -EINVAL },
	{ "cycles:q", -EINVAL },
	{ NULL, -EINVAL },
};

START_TEST(a_failed_create_leaves_nothing)
{
	g_autofree char *before = NULL, *after = NULL;

	lttng_perf_context_create(refusals[_i].list, &context);
	ck_assert(g_file_get_contents("/proc/self/statm", &before, NULL, NULL));
	for (int i = 0; i < 100; i++) {
		errno = EDOM;
		ck_assert(lttng_perf_context_create(refusals[_i].list, &context) ==
				  refusals[_i].error &&
			  errno == EDOM);
	}
	ck_assert(g_file_get_contents("/proc/self/statm", &after, NULL, NULL));
	ck_assert_int_lt(strtol(after, NULL, 10) - strtol(before, NULL, 10), 100);
	ck_assert(!context && !kernel_objects());
}
END_TEST

static void *read_and_wait(void *unused)
{
	uint64_t values[3];

	lttng_perf_context_read(context, values);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

enum {
	THREADS_FIRST,
	CONTEXT_FIRST,
	AT_ONCE
};

START_TEST(either_end_frees_a_threads_fields)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int round = 0; round < 30; round++) {
		int held;

		ck_assert_int_eq(lttng_perf_context_create("task-clock,faults,cpu-clock", &context),
				 0);
		ck_assert_int_eq(kernel_objects(), 0); /* nothing is opened before a read */
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, read_and_wait, NULL);
		pthread_barrier_wait(&barrier);
		held = kernel_objects();
		SKIP_UNLESS(held, "perf_event is denied");
		ck_assert_int_ge(held, 3L * THREADS);
		if (_i == CONTEXT_FIRST) {
			lttng_perf_context_destroy(context);
			ck_assert_int_eq(kernel_objects(), 0);
		}
		pthread_barrier_wait(&barrier);
		if (_i == AT_ONCE)
			lttng_perf_context_destroy(context);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		ck_assert_int_eq(kernel_objects(), 0);
		if (_i == THREADS_FIRST)
			lttng_perf_context_destroy(context);
	}
}
END_TEST

static uint64_t in_handler[2];
static volatile int handler_result = 1;

static void read_in_handler(int signal)
{
	(void)signal;
	handler_result = lttng_perf_context_read(context, in_handler);
}

static void *signal_self(void *allocated)
{
	struct mallinfo2 before = mallinfo2(), after;

	pthread_kill(pthread_self(), SIGUSR1);
	after = mallinfo2();
	*(bool *)allocated = after.uordblks != before.uordblks || after.arena != before.arena;
	return NULL;
}

START_TEST(a_first_read_in_a_handler_allocates_nothing)
{
	bool allocated = true;
	pthread_t thread;

	ck_assert_int_eq(lttng_perf_context_create("task-clock,absent_pmu/event=1/", &context), 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = read_in_handler }, NULL);
	usleep(1000); /* Check's own allocations are done by now */
	pthread_create(&thread, NULL, signal_self, &allocated);
	pthread_join(thread, NULL);
	ck_assert(!handler_result && !allocated);
	ck_assert(in_handler[0] < SECOND && in_handler[1] == LTTNG_PERF_UNAVAILABLE);
}
END_TEST

START_TEST(values_never_go_back)
{
	uint64_t last[4] = { 0 }, values[4], backwards = 0;

	ck_assert_int_eq(lttng_perf_context_create("task-clock,cs,faults,preemptions", &context),
			 0);
	for (int i = 0; i < 300000; i++) {
		lttng_perf_context_read(context, values);
		for (int counter = 0; counter < 4; counter++) {
			backwards += values[counter] < last[counter];
			last[counter] = values[counter];
		}
		if (i % 1000 == 0)
			usleep(1);
	}
	ck_assert_uint_eq(backwards, 0);
	ck_assert_uint_ge(values[1], 250);
}
END_TEST

void add_context_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_failed_create_leaves_nothing, 0, ARRAY_SIZE(refusals));
	tcase_add_loop_test(tests, either_end_frees_a_threads_fields, THREADS_FIRST, AT_ONCE + 1);
	tcase_add_test(tests, a_first_read_in_a_handler_allocates_nothing);
	tcase_add_test(tests, values_never_go_back);
}
