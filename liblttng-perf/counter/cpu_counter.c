/* SPDX-License-Identifier: MIT */
#include "counter/cpu_counter.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/borrow.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/sys.h"
#include "kernel/event.h"

#define CPUS_MAX 8192
#define SWEEP_INTERVAL (100 * MILLISECOND)
#define RETRY_INTERVAL MILLISECOND
/* An event that falls this far behind the clock is suspected of having died with its CPU. */
#define SUSPECT_LAG (50 * MICROSECOND)

enum slot_state {
	SLOT_EMPTY,
	SLOT_READY,
	SLOT_RETIRED /* closed by the first sweep that finds no reader in it */
};

struct cpu_slot {
	_Alignas(64) unsigned int state;
	unsigned int readers;
	int error;
	uint64_t lag; /* the clock less the event's enabled time, at the last read */
	struct descriptor descriptor;
};

struct cpu_counter {
	const struct counter_field *field;
	uint64_t generation;
	uint64_t swept_at;
	unsigned int slots_used;
	char online[4096]; /* under the process lock; here because stacks may be small */
	struct cpu_slot slots[CPUS_MAX]; /* only the pages in use are ever touched */
};

static int open_slot(const struct counter_field *field, struct cpu_slot *slot, int cpu)
{
	int error = -ENOENT;

	/* On a hybrid CPU, only one of the codes suits this core. */
	for (unsigned int i = 0; error == -ENOENT && i < field->code_count; i++) {
		struct perf_event_attr attributes = event_attributes(&field->codes[i]);

		attributes.pinned = 1;
		attributes.read_format =
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		error = event_open(&slot->descriptor, &attributes, -1, cpu, -1);
	}
	if (!error && (error = descriptor_keep(&slot->descriptor)))
		descriptor_close(&slot->descriptor);
	store_relaxed(&slot->error, error == -ENODEV ? 0 : error);
	if (!error) {
		store_relaxed(&slot->lag, 0);
		__atomic_store_n(&slot->state, SLOT_READY, __ATOMIC_SEQ_CST);
	}
	return slot->error;
}

/* The list looks like "0-3,8". */
static bool is_listed(const char *list, unsigned int cpu, unsigned int *highest)
{
	bool listed = false;

	while (*list >= '0' && *list <= '9') {
		char *end;
		unsigned long first = strtoul(list, &end, 10), last = first;

		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		listed |= cpu >= first && cpu <= last;
		*highest = (unsigned int)min_u64(last, CPUS_MAX - 1);
		list = end + (*end == ',');
	}
	return listed;
}

/* Gives each online CPU an event, and takes it from the others. Only the first result counts. */
static int sweep(struct cpu_counter *counter)
{
	int length = read_small_file("/sys/devices/system/cpu/online", counter->online,
				     sizeof(counter->online));
	unsigned int highest = 0;
	bool found = false;
	int result = 0;

	store_relaxed(&counter->swept_at, clock_monotonic());
	if (length <= 0)
		return length ? length : -ENODEV;
	for (unsigned int cpu = 0; cpu <= highest || cpu < counter->slots_used; cpu++) {
		struct cpu_slot *slot = &counter->slots[cpu];
		bool online = is_listed(counter->online, cpu, &highest);

		/*
		 * Sequentially consistent with read_slot(): either we see the reader, or it sees
		 * this.
		 */
		if (!online && load_relaxed(&slot->state) == SLOT_READY)
			__atomic_store_n(&slot->state, SLOT_RETIRED, __ATOMIC_SEQ_CST);
		if (__atomic_load_n(&slot->state, __ATOMIC_SEQ_CST) == SLOT_RETIRED &&
		    !__atomic_load_n(&slot->readers, __ATOMIC_SEQ_CST)) {
			descriptor_close(&slot->descriptor);
			store_relaxed(&slot->state, SLOT_EMPTY);
		}
		if (online && load_relaxed(&slot->state) == SLOT_EMPTY) {
			int error = open_slot(counter->field, slot, (int)cpu);

			/* An event of one kind of core is missing on the others. */
			found |= !error;
			result = result || error == -ENOENT ? result : error;
		}
	}
	counter->slots_used = (unsigned int)max_u64(counter->slots_used, highest + 1);
	return result || found ? result : -ENOENT;
}

int cpu_counter_open(const struct counter_field *field, struct cpu_counter **opened)
{
	struct cpu_counter *counter = sys_allocate(sizeof(*counter));
	int error;

	if (!counter)
		return -ENOMEM;
	counter->field = field;
	counter->generation = process_generation();
	error = sweep(counter);
	if (error)
		cpu_counter_close(counter);
	else
		*opened = counter;
	return error;
}

void cpu_counter_close(struct cpu_counter *counter)
{
	for (unsigned int cpu = 0; cpu < counter->slots_used; cpu++)
		if (counter->slots[cpu].state != SLOT_EMPTY)
			descriptor_close(&counter->slots[cpu].descriptor);
	sys_unmap(counter, sizeof(*counter));
}

static int read_event(const struct cpu_slot *slot, struct event_reading *reading)
{
	long size = descriptor_still_ours(&slot->descriptor)
			    ? sys(SYS_read, slot->descriptor.fd, reading, sizeof(*reading))
			    : -EBADF;

	return size > 0 ? 0 : size ? -EAGAIN : -ERROR_THROWN_OFF;
}

/* An event dies silently with its CPU and stays dead: all that shows is that its times stop. */
static int read_living_event(struct cpu_slot *slot, uint64_t now, uint64_t *count)
{
	struct event_reading reading = { 0 }, again = { 0 };
	int error = read_event(slot, &reading);
	uint64_t lag = now - reading.enabled;

	if (!error && (int64_t)(lag - load_relaxed(&slot->lag)) > (int64_t)SUSPECT_LAG) {
		error = read_event(slot, &again);
		if (!error && again.enabled == reading.enabled)
			error = -EAGAIN;
	}
	if (!error)
		store_relaxed(&slot->lag, lag);
	*count = reading.count;
	return error;
}

static int read_slot(struct cpu_slot *slot, uint64_t now, uint64_t *count, uint64_t *event_id)
{
	int error = load_relaxed(&slot->error);

	__atomic_add_fetch(&slot->readers, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&slot->state, __ATOMIC_SEQ_CST) == SLOT_READY) {
		*event_id = slot->descriptor.identity.inode;
		error = read_living_event(slot, now, count);
		if (error)
			__atomic_store_n(&slot->state, SLOT_RETIRED, __ATOMIC_SEQ_CST);
	} else if (!error) {
		error = -EAGAIN;
	}
	__atomic_sub_fetch(&slot->readers, 1, __ATOMIC_SEQ_CST);
	return error;
}

static void sweep_if_due(struct cpu_counter *counter, uint64_t now, uint64_t interval)
{
	struct shield shield;

	if (now < load_relaxed(&counter->swept_at) + interval)
		return;
	process_lock(&shield);
	if (process_owns(counter->generation) && now >= counter->swept_at + interval)
		sweep(counter);
	process_unlock(&shield);
}

int cpu_counter_read(struct cpu_counter *counter, uint64_t now, uint64_t *count, uint64_t *event_id)
{
	int saved_errno = errno, cpu = sched_getcpu(), error;

	errno = saved_errno;
	if (cpu < 0 || cpu >= CPUS_MAX)
		return -ENODEV;
	error = read_slot(&counter->slots[cpu], now, count, event_id);
	sweep_if_due(counter, now, error ? RETRY_INTERVAL : SWEEP_INTERVAL);
	return error;
}
