/* SPDX-License-Identifier: MIT */
#include "counter/event_set.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/sys.h"
#include "kernel/control_page.h"

/* A native user read takes tens of nanoseconds; one that a hypervisor traps, about a thousand. */
#define CHEAP_READ_MAX 250
#define TIMING_ROUNDS 3

static struct set_event *member_of(struct event_set *set, const struct set_event *leader,
				   unsigned int position)
{
	return &set->events[leader->members[position]];
}

/* The kernel's layout for PERF_FORMAT_GROUP with both times. */
struct group_values {
	uint64_t count, enabled, running;
	uint64_t values[GROUP_SIZE_MAX];
};

static int read_by_system_call(const struct set_event *leader, struct event_reading *readings)
{
	struct group_values group;
	long size;

	if (!descriptor_still_ours(&leader->descriptor))
		return -EBADF;
	size = sys(SYS_read, leader->descriptor.fd, &group, sizeof(group));
	if (size <= 0)
		return size ? (int)size : -ERROR_THROWN_OFF;
	if (group.count != leader->group_size) /* the program closed a member */
		return -EBADF;
	for (unsigned int i = 0; i < leader->group_size; i++)
		readings[i] =
			(struct event_reading){ group.values[i], group.enabled, group.running };
	return 0;
}

/* Fails where the pages alone cannot give the true count and times. */
static bool read_from_pages(struct event_set *set, const struct set_event *leader,
			    struct event_reading *readings)
{
	for (unsigned int i = 0; i < leader->group_size; i++) {
		const struct set_event *event = member_of(set, leader, i);
		bool hybrid = event->code.core_type;
		struct page_reading page = control_page_read(event->mapping.page, hybrid);
		bool always_on = page.on_pmu && page.reading.enabled == page.reading.running;

		/* A pinned event's page looks the same whether it is idle or thrown off. */
		if (!page.on_pmu && (!page.idle || event->code.pinned))
			return false;
		if (!page.times_current && (hybrid || !always_on))
			return false;
		/* Another core type's page is never updated, so its time includes sleep. */
		if (hybrid && page.idle)
			page.reading.enabled = 0;
		readings[i] = page.reading;
	}
	return true;
}

void event_set_add(struct event_set *set, const struct counter_field *field, unsigned int counter)
{
	for (unsigned int i = 0; i < field->code_count; i++)
		set->events[set->count++] = (struct set_event){ .field = field,
								.counter = counter,
								.code = field->codes[i],
								.descriptor = NO_DESCRIPTOR };
}

static int open_descriptor(const struct event_set *set, struct set_event *event, int group)
{
	struct perf_event_attr attributes = event_attributes(&event->code);

	attributes.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/*
	 * Without the second flag, Arm leaves a disabled leader out when it checks that a group
	 * fits.
	 */
	attributes.disabled = attributes.enable_on_exec = group < 0;
	if (set->allow_user_read && control_page_suits(&event->code))
		attributes.config1 |= CONFIG1_USER_READ;
	return event_open(&event->descriptor, &attributes, set->tid, -1, group);
}

/* A member keeps its descriptor only if no mapping holds it alive. */
static int open_event(const struct event_set *set, struct set_event *event, int group)
{
	int error = open_descriptor(set, event, group);

	if (event_needs_privilege(error) && event->field->may_narrow) {
		counter_narrow_to_user(&event->code);
		/* Some PMUs refuse any scope. The want of privilege is the real cause then. */
		int narrow_error = open_descriptor(set, event, group);

		error = narrow_error == -EINVAL ? error : narrow_error;
	}
	if (error)
		return error;
	if (!event_map(&event->mapping, event->descriptor.fd, 0)) {
		if (group >= 0)
			descriptor_close(&event->descriptor);
		return 0;
	}
	/* A failed MAP_FIXED may have left a hole, which an interrupted read is about to touch. */
	sys_fill_hole(event->mapping.page, event->mapping.size);
	error = group < 0 ? 0 : descriptor_keep(&event->descriptor);
	if (error)
		descriptor_close(&event->descriptor);
	return error;
}

static bool pages_readable(struct event_set *set, const struct set_event *leader)
{
	for (unsigned int i = 0; i < leader->group_size; i++) {
		const struct set_event *event = member_of(set, leader, i);

		if (!control_page_suits(&event->code) || !event->mapping.page ||
		    !control_page_readable(event->mapping.page))
			return false;
	}
	return set->allow_user_read;
}

/* Where the two ways cannot be compared, as while the group waits its turn, user reads win. */
static void choose_by_timing(struct event_set *set, struct set_event *leader)
{
	struct event_reading readings[GROUP_SIZE_MAX];
	uint64_t user = UINT64_MAX, system = UINT64_MAX;

	for (int round = 0; round < TIMING_ROUNDS; round++) {
		uint64_t start = clock_monotonic(), middle;

		if (!read_from_pages(set, leader, readings)) {
			/* It is counting, and yet has no index: user access is switched off. */
			leader->user_read = read_by_system_call(leader, readings) ||
					    readings[0].running != readings[0].enabled ||
					    leader->code.core_type;
			return;
		}
		middle = clock_monotonic();
		read_by_system_call(leader, readings);
		user = min_u64(user, middle - start);
		system = min_u64(system, clock_monotonic() - middle);
	}
	leader->user_read = user <= system;
	leader->cheap = leader->user_read && user <= (uint64_t)CHEAP_READ_MAX * leader->group_size;
}

static bool needs_descriptor(const struct set_event *leader)
{
	if (!leader->user_read)
		return true;
	return !leader->field->optional &&
	       !(NO_INDEX_MEANS_IDLE && leader->mapping.page->cap_user_time &&
		 !leader->code.pinned && !leader->code.core_type);
}

static void close_group(struct event_set *set, struct set_event *leader, int error)
{
	for (unsigned int i = 0; i < leader->group_size; i++) {
		descriptor_close(&member_of(set, leader, i)->descriptor);
		member_of(set, leader, i)->error = error;
	}
}

static void start_group(struct event_set *set, struct set_event *leader)
{
	bool readable = pages_readable(set, leader);
	int error = (int)sys(SYS_ioctl, leader->descriptor.fd, PERF_EVENT_IOC_ENABLE,
			     PERF_IOC_FLAG_GROUP);

	leader->user_read = false;
	if (!error && readable)
		choose_by_timing(set, leader);
	if (!error && needs_descriptor(leader) && !descriptor_keep(&leader->descriptor))
		return;
	descriptor_close(&leader->descriptor);
	leader->user_read = readable;
	if (error || !readable)
		close_group(set, leader, error ? error : -EMFILE);
}

/*
 * Software events stay apart, or they would wait for the PMU too. Only a leader can be pinned.
 * Before 6.2, Linux accepts a group of two core types, and never runs it.
 */
static bool may_share_group(const struct set_event *leader, const struct set_event *event)
{
	return leader->code.on_core_pmu == event->code.on_core_pmu &&
	       leader->code.core_type == event->code.core_type && !leader->code.pinned &&
	       !event->code.pinned;
}

void event_set_open(struct event_set *set)
{
	for (unsigned int first = 0; first < set->count; first++) {
		struct set_event *leader = &set->events[first];

		if (leader->placed || (leader->error = open_event(set, leader, -1)))
			continue;
		leader->members[leader->group_size++] = (uint8_t)first;
		/* A member that does not fit is refused, and leads the next group. */
		for (unsigned int i = first + 1; i < set->count; i++) {
			struct set_event *event = &set->events[i];

			if (event->placed || leader->group_size == GROUP_SIZE_MAX ||
			    !may_share_group(leader, event) ||
			    open_event(set, event, leader->descriptor.fd))
				continue;
			event->placed = true;
			leader->members[leader->group_size++] = (uint8_t)i;
		}
		start_group(set, leader);
		for (unsigned int i = 0; leader->error && i < leader->group_size; i++)
			event_unmap(&member_of(set, leader, i)->mapping);
	}
}

void event_set_close(struct event_set *set)
{
	for (unsigned int i = 0; i < set->count; i++) {
		descriptor_close(&set->events[i].descriptor);
		event_unmap(&set->events[i].mapping);
	}
}

/* Saves the group's counts from its pages, which the kernel brings up to date at each switch. */
static void carry_counts(struct event_set *set, struct set_event *leader)
{
	const struct perf_event_mmap_page *page = leader->mapping.page;
	uint32_t sequence = page ? page->lock : 0;
	bool fresh = false;

	for (uint64_t pause = MICROSECOND; page && !fresh && pause <= MILLISECOND; pause *= 10) {
		sys_sleep(pause);
		fresh = load_relaxed(&page->lock) != sequence;
	}
	for (unsigned int i = 0; i < leader->group_size; i++) {
		struct set_event *event = member_of(set, leader, i);

		if (fresh && event->mapping.page) {
			struct event_reading last =
				control_page_read(event->mapping.page, event->code.core_type)
					.reading;

			event->carried.count += last.count;
			event->carried.enabled += last.enabled;
			event->carried.running += last.running;
		} else {
			__atomic_or_fetch(&set->broken, 1U << event->counter, __ATOMIC_RELAXED);
		}
	}
}

/* The program has closed a descriptor of ours. Goes on counting with new events. */
static void reopen_group(struct event_set *set, struct set_event *leader)
{
	struct event_reading readings[GROUP_SIZE_MAX];
	struct shield shield;
	int error = 0;

	process_lock(&shield);
	if (process_owns(set->generation) && !leader->error &&
	    read_by_system_call(leader, readings) == -EBADF) {
		carry_counts(set, leader);
		close_group(set, leader, 0);
		for (unsigned int i = 0; !error && i < leader->group_size; i++)
			error = open_event(set, member_of(set, leader, i),
					   i ? leader->descriptor.fd : -1);
		if (error)
			close_group(set, leader, error);
		else
			start_group(set, leader);
		set->reopenings++;
	}
	process_unlock(&shield);
}

static int read_group(struct event_set *set, struct set_event *leader, bool self, bool by_pages,
		      struct event_reading *readings)
{
	int error = leader->error;

	if (error || (by_pages && leader->user_read && read_from_pages(set, leader, readings)))
		return error;
	error = read_by_system_call(leader, readings);
	if (error == -EBADF && self && leader->descriptor.fd >= 0)
		reopen_group(set, leader);
	return error;
}

/* Returns the counters for which it has learnt the time enabled, or an error. */
static uint32_t add_group(struct event_set *set, struct set_event *leader, bool self, bool by_pages,
			  struct set_reading *reading)
{
	struct event_reading readings[GROUP_SIZE_MAX];
	int error = read_group(set, leader, self, by_pages, readings);
	uint32_t settled = 0;

	for (unsigned int i = 0; i < leader->group_size; i++) {
		const struct set_event *event = member_of(set, leader, i);
		struct event_reading *sum = &reading->counters[event->counter];

		if (error || readings[i].enabled || !event->code.core_type)
			settled |= 1U << event->counter;
		if (error) {
			reading->errors[event->counter] = (uint16_t)-error;
			continue;
		}
		/* On a hybrid CPU all of a counter's events are enabled, and one at a time runs. */
		sum->count += event->carried.count + readings[i].count;
		sum->running += event->carried.running + readings[i].running;
		sum->enabled = max_u64(sum->enabled, event->carried.enabled + readings[i].enabled);
	}
	return settled;
}

/* Fails if, on a hybrid CPU, none of some counter's events was on the PMU. */
static bool add_groups(struct event_set *set, bool self, bool by_pages, struct set_reading *reading)
{
	uint32_t unsettled = 0;

	for (unsigned int i = 0; i < set->count; i++) {
		reading->counters[set->events[i].counter] = (struct event_reading){ 0 };
		reading->errors[set->events[i].counter] = 0;
		unsettled |= (uint32_t)!set->events[i].error << set->events[i].counter;
	}
	for (unsigned int i = 0; i < set->count; i++)
		if (set->events[i].group_size)
			unsettled &= ~add_group(set, &set->events[i], self, by_pages, reading);
	return !unsettled;
}

void event_set_read(struct event_set *set, bool self, struct set_reading *reading)
{
	unsigned int reopenings;
	int attempts = 4;

	do {
		reopenings = load_relaxed(&set->reopenings);
		signal_fence();
		/* A second look, since the thread may have changed cores between two pages. */
		for (int looks = self ? 2 : 0; !add_groups(set, self, looks, reading) && looks;)
			looks--;
		signal_fence();
	} while (load_relaxed(&set->reopenings) != reopenings && --attempts);
}

struct counter_status event_set_status(const struct event_set *set, unsigned int counter)
{
	struct counter_status status = { .error = ENOENT, .coverage = FULL_COVERAGE };

	for (const struct set_event *leader = set->events; leader < set->events + set->count;
	     leader++) {
		if (leader->counter == counter && leader->error && !status.source)
			status.error = (uint16_t)-leader->error;
		for (unsigned int i = 0; !leader->error && i < leader->group_size; i++) {
			const struct set_event *event = &set->events[leader->members[i]];

			if (event->counter != counter)
				continue;
			status.error = 0;
			status.source = leader->user_read ? SOURCE_RDPMC : SOURCE_SYSCALL;
			status.scope = counter_counted_scope(&event->code);
		}
	}
	return status;
}

const struct perf_event_mmap_page *event_set_page(const struct event_set *set, unsigned int counter)
{
	for (unsigned int i = 0; i < set->count; i++)
		if (set->events[i].counter == counter)
			return set->events[i].mapping.page;
	return NULL;
}
