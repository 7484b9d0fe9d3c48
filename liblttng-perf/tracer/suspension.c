/* SPDX-License-Identifier: MIT */
#include "tracer/suspension.h"

#include <lttng-perf/lttng-perf.h>

#include "base/sys.h"
#include "tracer/branches.h"
#include "tracer/emit.h"
#include "tracer/process.h"

THREAD_LOCAL struct suspension suspension;

/* NOLINTNEXTLINE(misc-no-recursion): the announcement is never dropped, so it ends there */
static void announce_change(void)
{
	unsigned int state = suspension_state();
	bool unbalanced;

	if (__atomic_exchange_n(&suspension.announced, state, __ATOMIC_RELAXED) == state)
		return;
	unbalanced = !state && (suspension.unbalanced || suspension.open);
	if (!state) {
		suspension.unbalanced = false;
		suspension.open = 0;
	}
	emit_slowly(EVENT_SUSPENSION, state, unbalanced, 0, NULL, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
bool suspension_drops(enum event_id id)
{
	if (suspension_state() != suspension.announced)
		announce_change();
	if (!suspension.announced)
		return false;
	if (event_begins_span(id))
		suspension.open++;
	else if (!event_labels_region(id) && --suspension.open < 0)
		suspension.unbalanced = true;
	return true;
}

static void tell_sampler(bool suspended)
{
	uint32_t number = add_relaxed(&folder_session->suspension_count, 1);
	struct logged_suspension *entry =
		&folder_session->suspensions[(number - 1) % SUSPENSIONS_LOGGED];
	pid_t tid = thread_self() ? thread_record->tid : sys_gettid();

	store_relaxed(&entry->time, clock_monotonic());
	store_relaxed(&entry->tid, suspended ? tid : -tid);
	store_release(&entry->number, number); /* pairs with the sampler's acquire */
}

static void after_change(void)
{
	signal_fence();
	if (traced_self)
		quick_path_forbid(traced_self);
	branches_detour();
	if (load_relaxed(&folder_session->sampler))
		tell_sampler(load_relaxed(&suspension.depth));
	if (tracer_is_on() && !shield_depth)
		announce_change();
}

void lttng_perf_suspend(void)
{
	if (add_relaxed(&suspension.depth, 1) == 1)
		after_change();
}

void lttng_perf_resume(void)
{
	if (load_relaxed(&suspension.depth) && !sub_relaxed(&suspension.depth, 1))
		after_change();
}
