/* SPDX-License-Identifier: MIT */
#include "kernel/switch_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/process.h"
#include "base/sys.h"
#include "kernel/usage.h"

/* A large ring outlasts about 1,000 switches between two reads, and a small one about 125. */
#define LARGE_RING_SIZE ((size_t)32 * 1024)
/* Rings count as locked memory, so later threads get one page. */
#define LARGE_RINGS_MAX 16
/* The kernel's task clock includes a little of each switch, which the records leave out. */
#define SWITCH_COST_MAX (20 * MICROSECOND)
#define NO_CPU UINT64_MAX
/* Under a debugger every step is a switch, so no loop here waits for the head to stand still. */
#define ATTEMPTS 3

uint32_t switch_ring_proven_in;

struct switch_record {
	struct perf_event_header header;
	uint64_t time;
	uint64_t cpu;
};

/* What a run of out and in records adds up to. */
struct switch_run {
	uint64_t switches, preemptions, migrations;
	uint64_t off_cpu, preempted_time;
	uint64_t resumed_at;
};

static size_t data_size(const struct switch_ring *ring)
{
	return ring->mapping.size - sys_page_size();
}

static uint64_t pair_size(const struct switch_ring *ring)
{
	return 2 * (uint64_t)ring->record_size;
}

static uint64_t kernel_head(const struct switch_ring *ring)
{
	/* Pairs with the kernel's smp_wmb() before it stores data_head. */
	return load_acquire(event_data_head(&ring->mapping));
}

static struct switch_record record_at(const struct switch_ring *ring, uint64_t position)
{
	const char *data = (const char *)ring->mapping.page + sys_page_size();
	uint64_t mask = data_size(ring) - 1;
	struct switch_record record = {
		.header = *(const struct perf_event_header *)(data + (position & mask)),
		.time = *(const uint64_t *)(data + ((position + 8) & mask)),
		.cpu = NO_CPU,
	};

	if (ring->wanted & SWITCH_BIT(SWITCH_MIGRATIONS))
		record.cpu = *(const uint32_t *)(data + ((position + 16) & mask));
	return record;
}

static bool is_preemption(const struct switch_record *out)
{
	return out->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static struct switch_run add_up(const struct switch_ring *ring, uint64_t from, uint64_t to)
{
	struct switch_run run = { 0 };

	for (; from < to; from += pair_size(ring)) {
		struct switch_record out = record_at(ring, from);
		struct switch_record in = record_at(ring, from + ring->record_size);
		uint64_t away = excess_u64(in.time, out.time);

		run.switches++;
		run.off_cpu += away;
		run.preemptions += is_preemption(&out);
		run.preempted_time += is_preemption(&out) ? away : 0;
		run.migrations += in.cpu != out.cpu;
		run.resumed_at = in.time;
	}
	return run;
}

/* The kernel's count of preemptions as it stood when the ring's head was at head. */
static bool preemptions_at(const struct switch_ring *ring, pid_t tid, uint64_t head,
			   uint64_t *preemptions)
{
	struct thread_usage usage;
	uint64_t later;

	if (!usage_read(tid, &usage))
		return false;
	later = add_up(ring, head, min_u64(kernel_head(ring), head + data_size(ring))).preemptions;
	*preemptions = excess_u64(usage.preemptions, later);
	return true;
}

/*
 * Makes up for `lost` overwritten switches, from the kernel's accounts. The time away is known as
 * a whole, but can be split only if the lost switches were all of one kind.
 */
static unsigned int mend_gap(const struct switch_ring *ring, pid_t tid,
			     const struct switch_state *state, uint64_t head, uint64_t lost,
			     uint64_t off_cpu, struct switch_run *run)
{
	const unsigned int splits =
		SWITCH_BIT(SWITCH_PREEMPTIONS) | SWITCH_BIT(SWITCH_PREEMPTED_TIME);
	unsigned int broken = 0;
	uint64_t account;

	if (ring->wanted & splits && preemptions_at(ring, tid, head, &account)) {
		uint64_t known = state->preemptions_origin + state->totals[SWITCH_PREEMPTIONS];
		uint64_t preempted = min_u64(excess_u64(account, known + run->preemptions), lost);

		run->preemptions += preempted;
		if (preempted == lost)
			run->preempted_time += excess_u64(off_cpu, run->off_cpu);
		else if (preempted)
			broken |= SWITCH_BIT(SWITCH_PREEMPTED_TIME);
	} else {
		broken |= splits;
	}
	if (ring->migrations_accounted && usage_migrations(tid, &account)) {
		uint64_t known = state->migrations_origin + state->totals[SWITCH_MIGRATIONS];

		/* The kernel's account also has each move of a thread that waits for a CPU. */
		run->migrations += min_u64(excess_u64(account, known + run->migrations), lost);
	} else {
		broken |= SWITCH_BIT(SWITCH_MIGRATIONS);
	}
	run->switches += lost;
	return broken & ring->wanted;
}

/* Brings state up to the last switch-in. */
static void advance(struct switch_ring *ring, pid_t tid, struct switch_state *state)
{
	/* Leaves room for a few switches of our own while we read. */
	uint64_t reach = (data_size(ring) / pair_size(ring) - 4) * pair_size(ring);
	uint64_t head, from, running, off_cpu;
	struct switch_run run;
	int attempts = ATTEMPTS;

	do {
		uint64_t seen = kernel_head(ring);

		running = load_acquire(&ring->mapping.page->time_running);
		if (seen < state->head + pair_size(ring))
			return;
		head = seen - (seen - state->head) % pair_size(ring);
		from = max_u64(state->head, excess_u64(head, reach));
		run = add_up(ring, from, head);
		read_fence();
		if (kernel_head(ring) == seen)
			break;
	} while (--attempts);

	/* time_running is the kernel's task clock as of the last switch-in. */
	off_cpu =
		excess_u64(excess_u64(run.resumed_at, state->resumed_at), running - state->running);
	off_cpu = max_u64(off_cpu, excess_u64(run.off_cpu, run.switches * SWITCH_COST_MAX));
	if (from == state->head)
		off_cpu = min_u64(off_cpu, run.off_cpu);
	else
		__atomic_or_fetch(&ring->broken,
				  mend_gap(ring, tid, state, head,
					   (from - state->head) / pair_size(ring), off_cpu, &run),
				  __ATOMIC_RELAXED);

	state->head = head;
	state->running = running;
	state->resumed_at = run.resumed_at;
	state->totals[SWITCH_COUNT] += run.switches;
	state->totals[SWITCH_PREEMPTIONS] += run.preemptions;
	state->totals[SWITCH_PREEMPTED_TIME] += min_u64(run.preempted_time, off_cpu);
	state->totals[SWITCH_MIGRATIONS] += run.migrations;
	state->totals[SWITCH_OFF_CPU] += off_cpu;
}

uint64_t switch_ring_catch_up(struct switch_ring *ring, struct thread_clock *clock,
			      struct switch_state *state)
{
	unsigned int version = latch_read(&ring->latch, ring->states, state, sizeof(*state));
	uint64_t now = clock_now(clock);

	signal_fence();
	advance(ring, 0, state);
	latch_update(&ring->latch, version, ring->states, state, sizeof(*state));
	return max_u64(now, state->resumed_at);
}

uint64_t switch_ring_read_other(struct switch_ring *ring, pid_t tid, struct switch_state *state)
{
	uint64_t now;

	latch_read(&ring->latch, ring->states, state, sizeof(*state));
	now = clock_monotonic();
	advance(ring, tid, state);
	now = max_u64(now, state->resumed_at);
	if (kernel_head(ring) > state->head) {
		struct switch_record out = record_at(ring, state->head);
		uint64_t away = excess_u64(now, out.time);

		state->totals[SWITCH_COUNT]++;
		state->totals[SWITCH_OFF_CPU] += away;
		state->totals[SWITCH_PREEMPTIONS] += is_preemption(&out);
		state->totals[SWITCH_PREEMPTED_TIME] += is_preemption(&out) ? away : 0;
	}
	return now;
}

/* Never 0. */
static uint32_t time_namespace(void)
{
	struct statx status;

	return sys(SYS_statx, AT_FDCWD, "/proc/self/ns/time", 0, STATX_INO, &status)
		       ? 1
		       : (uint32_t)status.stx_ino;
}

static bool records_a_planted_sleep(const struct switch_ring *ring, uint64_t opened_at)
{
	struct thread_usage before = { 0 }, after = { 0 };
	uint64_t head;
	struct switch_record out, in;

	usage_read(0, &before);
	for (uint64_t pause = MICROSECOND; !kernel_head(ring) && pause <= MILLISECOND; pause *= 10)
		sys_sleep(pause);
	usage_read(0, &after);
	head = kernel_head(ring);
	if (head < pair_size(ring)) /* right only if the timer fired before we left the CPU */
		return after.voluntary_switches == before.voluntary_switches;

	out = record_at(ring, head - pair_size(ring));
	in = record_at(ring, head - ring->record_size);
	return head % ring->record_size == 0 && out.header.type == PERF_RECORD_SWITCH &&
	       out.header.misc & PERF_RECORD_MISC_SWITCH_OUT && out.time <= in.time &&
	       opened_at <= out.time && in.time <= clock_monotonic();
}

static int map_ring(struct switch_ring *ring, pid_t tid)
{
	bool with_cpu = ring->wanted & SWITCH_BIT(SWITCH_MIGRATIONS);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME | (with_cpu ? PERF_SAMPLE_CPU : 0),
		.exclude_kernel = 1, /* asks for no privilege, and loses no record */
		.exclude_hv = 1,
		.context_switch = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = UINT32_MAX,
	};
	size_t pages = max_u64(LARGE_RING_SIZE / sys_page_size(), 1);
	int error = -ENOMEM;

	ring->record_size = with_cpu ? 24 : 16;
	if (process_page->large_switch_rings < LARGE_RINGS_MAX)
		error = event_open_mapped(&ring->mapping, &attributes, tid, pages);
	ring->large = !error;
	process_page->large_switch_rings += ring->large;
	return error == -ENOMEM ? event_open_mapped(&ring->mapping, &attributes, tid, 1) : error;
}

int switch_ring_open(struct switch_ring *ring, unsigned int wanted, pid_t tid)
{
	struct switch_state *state = &ring->states[0];
	uint64_t opened_at = clock_monotonic();
	uint32_t namespace = time_namespace();
	int error;

	*ring = (struct switch_ring){ .wanted = wanted };
	error = map_ring(ring, tid);
	if (error)
		return error;
	if (switch_ring_proven_in != namespace && !records_a_planted_sleep(ring, opened_at)) {
		switch_ring_close(ring);
		return -EPROTO;
	}
	switch_ring_proven_in = namespace;

	if (wanted & SWITCH_BIT(SWITCH_MIGRATIONS))
		ring->migrations_accounted = usage_migrations(0, &state->migrations_origin);
	state->totals[SWITCH_OFF_CPU] = state->resumed_at = clock_monotonic();
	state->head = kernel_head(ring);
	state->running = ring->mapping.page->time_running;
	if (state->head)
		state->resumed_at = record_at(ring, state->head - ring->record_size).time;
	preemptions_at(ring, 0, state->head, &state->preemptions_origin);
	return 0;
}

void switch_ring_close(struct switch_ring *ring)
{
	process_page->large_switch_rings -= ring->large;
	ring->large = false;
	event_unmap(&ring->mapping);
}
