/* SPDX-License-Identifier: MIT */
#include "tracer/flight.h"

#include <lttng-perf/lttng-perf.h>

#include "store/folder.h"
#include "store/snapshot.h"
#include "tracer/process.h"
#include "tracer/sharing.h"
#include "tracer/thread.h"

/* One a second, and this many at once after a quiet time. */
#define BURST 4

static bool may_take_one(void)
{
	uint64_t now = clock_monotonic(), *paid_until = &process_page->snapshots_paid_until;
	uint64_t old = load_relaxed(paid_until);

	do {
		if (old > now + (BURST - 1) * SECOND)
			return false;
	} while (!compare_swap(paid_until, &old, max_u64(old, now) + SECOND));
	return true;
}

static int take(int folder, void *unused)
{
	(void)unused;
	return snapshot_take(folder, tracer.settings.max_size);
}

int flight_snapshot(void)
{
	int result;

	if (!may_take_one())
		return -EAGAIN;
	session_request(folder_session);
	result = folder_work(take, NULL);
	return result < 0 ? result : 0;
}

int lttng_perf_snapshot(void)
{
	struct traced_thread *thread;
	struct shield shield;
	struct writer writer;
	int result;

	if (!tracer_start() || tracer.settings.mode != MODE_FLIGHT)
		return -ENOTSUP;
	if (shield_depth || thread_memory_sharing() == SHARED_AS_GUEST)
		return -EAGAIN;
	thread = traced_thread_self();
	if (!thread && !(thread = traced_thread_attach()))
		return -ENOMEM;
	writer_open(&writer, thread, THIS_FRAME(), false);
	writer_begin_own_work(&writer, &shield);
	writer_refresh_name(&writer);
	result = flight_snapshot();
	writer_end_own_work(&writer, &shield);
	writer_close(&writer);
	return result;
}
