/* SPDX-License-Identifier: MIT */
#include "kernel/branch_source.h"

#include <errno.h>

#include "base/shield.h"
#include "base/sys.h"
#include "kernel/pmu.h"

#define TEST_PAGES 8
#define TEST_CALLS 20000
#define STACKS_A_SECOND 2000

const char *const branch_facility_names[] = { "branch stacks", "branch trace store" };

struct perf_event_attr branch_attributes(enum branch_facility facility, uint32_t core_type)
{
	struct event_code code = { PERF_TYPE_HARDWARE,
				   { facility == FACILITY_STACKS
					     ? PERF_COUNT_HW_CPU_CYCLES
					     : PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
				   .exclude_kernel = true,
				   .exclude_hypervisor = true };
	struct perf_event_attr attributes;

	code = event_code_on(code, core_type);
	attributes = event_attributes(&code);
	/* To Intel's driver, a period of 1 means the trace store. The address is the target. */
	if (facility == FACILITY_TRACE_STORE) {
		attributes.sample_period = 1;
		attributes.sample_type = PERF_SAMPLE_ADDR;
		return attributes;
	}
	attributes.freq = 1;
	attributes.sample_freq = STACKS_A_SECOND;
	attributes.sample_type = PERF_SAMPLE_BRANCH_STACK;
	attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	return attributes;
}

static NOINLINE void known_target(void)
{
	__asm__ volatile("");
}

/* The samples hold no address of their own, so only a branch's record can have the target's. */
static int test_on(enum branch_facility facility, uint32_t core_type)
{
	struct perf_event_attr attributes = branch_attributes(facility, core_type);
	struct event_mapping ring = { 0 };
	const uint64_t *words;
	bool seen = false;
	int error;

	if (attributes.freq) {
		attributes.freq = 0;
		attributes.sample_period = 10007;
	}
	error = event_open_mapped(&ring, &attributes, 0, TEST_PAGES);
	if (error)
		return error;
	for (int i = 0; i < TEST_CALLS; i++)
		known_target();
	sys_sleep(MICROSECOND); /* the trace store is emptied at a switch */
	words = (const void *)((const char *)ring.page + sys_page_size());
	for (size_t i = 0; i < TEST_PAGES * sys_page_size() / sizeof(*words); i++)
		seen |= load_relaxed(&words[i]) == (uintptr_t)known_target;
	event_unmap(&ring);
	return seen ? 0 : -EPROTO;
}

/* On a hybrid CPU, only the kind of core that we are on can pass. */
static int test(enum branch_facility facility)
{
	uint32_t types[CORE_TYPES_MAX] = { 0 };
	unsigned int count = pmu_core_types(types);
	int error = test_on(facility, types[0]);

	for (unsigned int i = 1; error && i < count; i++)
		error = test_on(facility, types[i]);
	return error;
}

int branch_facility_find(void)
{
	int error = test(FACILITY_STACKS);

	if (!error)
		return FACILITY_STACKS;
	/* Elsewhere, that event would be an interrupt at every branch. */
	if (pmu_exists("intel_bts") && !test(FACILITY_TRACE_STORE))
		return FACILITY_TRACE_STORE;
	return error;
}

const char *branch_trouble(int error)
{
	if (error == -EBUSY)
		return "the facility is taken by another tracer; stop that one";
	if (event_needs_privilege(error))
		return "perf_event access is denied; lower kernel.perf_event_paranoid to 2";
	if (error == -EPROTO)
		return "the facility has failed its self-test";
	if (error == -ENOMEM)
		return "locked memory is used up; raise 'ulimit -l'";
	return "the facility is missing, as on most virtual machines";
}

void branch_method_settle(enum branch_method *method, struct text *problems)
{
	int facility;

	if (*method != BRANCHES_AUTO && *method != BRANCHES_HARDWARE)
		return;
	facility = branch_facility_find();
	if (facility < 0 && *method == BRANCHES_HARDWARE)
		text_printf(problems,
			    "hardware branches are off: %s. Software branches work anywhere, "
			    "with -fsanitize-coverage=trace-pc\n",
			    branch_trouble(facility));
	*method = facility >= 0		     ? BRANCHES_HARDWARE
		  : *method == BRANCHES_AUTO ? BRANCHES_SOFTWARE
					     : BRANCHES_OFF;
}
