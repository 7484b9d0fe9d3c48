/* SPDX-License-Identifier: MIT */
#include "kernel/fault_ring.h"

#include <errno.h>

#include "base/sys.h"
#include "kernel/usage.h"

static bool counts_a_planted_fault(const struct event_mapping *ring)
{
	const struct perf_event_header *first = (void *)((char *)ring->page + sys_page_size());
	char *fresh = sys_allocate(1);
	struct thread_usage before = { 0 }, after = { 0 };
	uint64_t counted;

	if (!fresh)
		return false;
	usage_read(0, &before);
	counted = fault_ring_count(ring);
	*(volatile char *)fresh = 1;
	counted = fault_ring_count(ring) - counted;
	usage_read(0, &after);
	sys_unmap(fresh, 1);

	if (!counted) /* right only if there was no fault, as under mlockall() */
		return after.minor_faults == before.minor_faults;
	return first->type == PERF_RECORD_SAMPLE && first->size == sizeof(*first);
}

int fault_ring_open(struct event_mapping *ring, const struct event_code *code, pid_t tid)
{
	static bool proven;
	struct perf_event_attr attributes = event_attributes(code);
	int error;

	attributes.sample_period = 1;
	/* Nobody polls the ring, so ask for the rarest wake-ups there are. */
	attributes.watermark = 1;
	attributes.wakeup_watermark = UINT32_MAX;
	error = event_open_mapped(ring, &attributes, tid, 1);
	if (error || load_relaxed(&proven) || code->exclude_user ||
	    code->config[0] == PERF_COUNT_SW_PAGE_FAULTS_MAJ)
		return error;

	if (!counts_a_planted_fault(ring)) {
		event_unmap(ring);
		return -EPROTO;
	}
	store_relaxed(&proven, true);
	return 0;
}
