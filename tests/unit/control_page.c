/* SPDX-License-Identifier: MIT */
/*
 * The real rdpmc path against prepared control pages. With no hardware event mapped the
 * instruction faults, and the fault's handler plays the PMU.
 */
#include <signal.h>
#include <ucontext.h>

#include "base/arena.h"
#include "counter/read.h"
#include "kernel/control_page.h"
#include "unit.h"

#ifdef __x86_64__

#define WIDTH 48
#define REGISTER(value) ((uint64_t)(value) & (((uint64_t)1 << WIDTH) - 1))

static struct perf_event_mmap_page pages[2];
static volatile uint64_t registers[4];
static volatile int traps;
static void (*volatile during_read)(void);

static void play_pmu(int signal, siginfo_t *info, void *context)
{
	greg_t *cpu = ((ucontext_t *)context)->uc_mcontext.gregs;
	uint64_t value = registers[cpu[REG_RCX] & 3];
	void (*once)(void) = during_read;

	(void)signal;
	(void)info;
	if (memcmp((const void *)cpu[REG_RIP], "\x0f\x33", 2) != 0)
		__builtin_trap();
	cpu[REG_RAX] = (uint32_t)value;
	cpu[REG_RDX] = (greg_t)(value >> 32);
	cpu[REG_RIP] += 2;
	traps++;
	during_read = NULL;
	if (once)
		once();
}

static bool prepare(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = play_pmu, .sa_flags = SA_SIGINFO },
		  NULL);
	for (int i = 0; i < 2; i++)
		pages[i] = (struct perf_event_mmap_page){ .index = 1 + i,
							  .pmc_width = WIDTH,
							  .cap_user_rdpmc = 1,
							  .time_enabled = 1000,
							  .time_running = 1000 };
	control_page_read(&pages[0], false);
	return traps--;
}

#define PREPARE() SKIP_UNLESS(prepare(), "rdpmc is open to every process here")

static uint64_t count(void)
{
	uint64_t full = control_page_read(&pages[0], false).reading.count, exact;

	ck_assert(control_page_read_exact(&pages[0], &exact) && exact == full);
	traps--;
	return full;
}

/* The kernel starts a counter below zero, at minus its period, and keeps the rest in offset. */
START_TEST(extends_the_sign_and_passes_through_zero)
{
	const int64_t period = ((int64_t)1 << (WIDTH - 1)) - 1;

	PREPARE();
	pages[0].offset = 5000 + period;
	registers[0] = REGISTER(-period + 7);
	ck_assert_uint_eq(count(), 5007);
	registers[0] = REGISTER(-1);
	ck_assert_uint_eq(count(), 5000 + period - 1);
	registers[0] = 3;
	ck_assert_uint_eq(count(), 5000 + period + 3);
	ck_assert_int_eq(traps, 3);
}
END_TEST

static void reschedule(void)
{
	pages[0].lock += 2;
	pages[0].index = 3;
	pages[0].offset = 900;
}

START_TEST(retries_when_the_kernel_moves_the_event)
{
	PREPARE();
	pages[0].offset = 100;
	registers[0] = 777777; /* somebody else's by the time that we read it */
	registers[2] = 20;
	during_read = reschedule;
	ck_assert_uint_eq(count(), 920);
	ck_assert_int_eq(traps, 2);
	during_read = reschedule;
	ck_assert(!control_page_read_exact(&pages[0], &(uint64_t){ 0 }));
}
END_TEST

START_TEST(off_the_pmu_it_is_the_offset_and_only_enabled_time_passes)
{
	struct page_reading page;

	PREPARE();
	pages[0].index = 0;
	pages[0].offset = 4242;
	pages[0].cap_user_time = 1;
	pages[0].time_offset = 500; /* with a multiplier of 0, always 500 ns since the update */
	page = control_page_read(&pages[0], false);
	ck_assert(!traps && !page.on_pmu && page.times_current);
	ck_assert(page.reading.count == 4242 && page.reading.enabled == 1500 &&
		  page.reading.running == 1000);
}
END_TEST

/* One counter, made of an event on each prepared page, with no descriptor to fall back on. */
static struct thread_fields *prepared_fields(unsigned int events)
{
	static struct lttng_perf_context context = { .count = 1 };
	struct thread_fields *fields;
	struct event_set *set;

	ck_assert_int_eq(process_prepare(), 0);
	fields = arena_allocate(sizeof(*fields) + sizeof(fields->fields[0]));
	set = arena_allocate(sizeof(*set) + events * sizeof(set->events[0]));
	context.fields[0].code_count = events;
	for (unsigned int i = 0; events > 1 && i < events; i++)
		context.fields[0].codes[i].core_type = 4 + i;
	event_set_add(set, &context.fields[0], 0);
	for (unsigned int i = 0; i < events; i++) {
		set->events[i].mapping.page = &pages[i];
		set->events[i].members[set->events[i].group_size++] = (uint8_t)i;
		set->events[i].user_read = true;
		pages[i].cap_user_time = 1;
	}
	fields->context = &context;
	fields->count = 1;
	fields->events = set;
	fields->fields[0].reader = READER_EVENT;
	return fields;
}

static uint64_t value_at(struct thread_fields *fields, uint64_t counted, uint64_t enabled,
			 uint64_t running)
{
	uint64_t value;

	pages[0].offset = (int64_t)counted;
	pages[0].time_enabled = enabled;
	pages[0].time_running = running;
	thread_fields_read(fields, &value);
	return value;
}

START_TEST(a_shared_pmu_gives_estimates_that_never_go_back)
{
	struct thread_fields *fields;

	PREPARE();
	fields = prepared_fields(1);
	pages[0].index = 0;
	ck_assert_uint_eq(value_at(fields, 0, 1000, 0), LTTNG_PERF_UNAVAILABLE);
	ck_assert_uint_eq(value_at(fields, 3000, 2000, 1000), 6000);
	ck_assert_uint_eq(fields->fields[0].status.coverage, FULL_COVERAGE / 2);
	/* The rate has dropped. Scaling the whole count would give 3311. */
	pages[0].index = 1;
	ck_assert_uint_eq(value_at(fields, 3010, 11000, 10000), 6010);

	pages[0].index = 0;
	fields->events->events[0].code.pinned = true;
	ck_assert_uint_eq(value_at(fields, 3010, 11000, 10000), LTTNG_PERF_UNAVAILABLE);
}
END_TEST

START_TEST(a_hybrid_counter_is_the_exact_sum_of_its_core_types)
{
	struct thread_fields *fields;

	PREPARE();
	fields = prepared_fields(2);
	pages[0].index = 0;
	pages[0].time_offset = 100000; /* the thread has slept since it left that kind of core */
	pages[1].offset = 500;
	pages[1].time_running = 300;
	registers[1] = 11;
	ck_assert_uint_eq(value_at(fields, 9000, 1000, 700), 9511);
	ck_assert_uint_eq(fields->fields[0].status.coverage, FULL_COVERAGE);

	/* It takes read() if neither is on the PMU, or the register is one that some cores lack. */
	pages[1].index = 0;
	ck_assert_uint_eq(value_at(fields, 9000, 1000, 700), LTTNG_PERF_UNAVAILABLE);
	pages[1].index = 8;
	traps = 0;
	ck_assert_uint_eq(value_at(fields, 9000, 1000, 700), LTTNG_PERF_UNAVAILABLE);
	ck_assert_int_eq(traps, 0);
}
END_TEST

START_TEST(top_down_metrics_are_not_read_from_their_register)
{
	ck_assert(control_page_suits(&(struct event_code){ 4, { 0x0400 }, .on_core_pmu = true }));
	ck_assert(control_page_suits(&(struct event_code){ 4, { 0x81d0 }, .on_core_pmu = true }));
	ck_assert(!control_page_suits(&(struct event_code){ 4, { 0x8100 }, .on_core_pmu = true }));
}
END_TEST

void add_control_page_tests(TCase *tests)
{
	tcase_add_test(tests, extends_the_sign_and_passes_through_zero);
	tcase_add_test(tests, retries_when_the_kernel_moves_the_event);
	tcase_add_test(tests, off_the_pmu_it_is_the_offset_and_only_enabled_time_passes);
	tcase_add_test(tests, a_shared_pmu_gives_estimates_that_never_go_back);
	tcase_add_test(tests, a_hybrid_counter_is_the_exact_sum_of_its_core_types);
	tcase_add_test(tests, top_down_metrics_are_not_read_from_their_register);
}

#else

void add_control_page_tests(TCase *tests)
{
	(void)tests;
	puts("skipped the prepared control pages: they need x86-64");
}

#endif
