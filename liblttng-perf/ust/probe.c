/* SPDX-License-Identifier: MIT */
#include "ust/probe.h"

#include <lttng/ust-ringbuffer-context.h>

#define CHANNELS_MAX 8

unsigned int probe_counters;

/*
 * LTTng counts what it discards by CPU, so only these numbers tell a reader which thread's spans
 * no longer match. 0 is an event without one.
 */
static THREAD_LOCAL struct {
	const void *channels[CHANNELS_MAX];
	uint32_t last[CHANNELS_MAX];
	unsigned int added;
} sequences;

static uint32_t next_in_sequence(const void *channel)
{
	size_t i = 0;

	while (i < CHANNELS_MAX && sequences.channels[i] != channel)
		i++;
	if (i == CHANNELS_MAX) {
		i = sequences.added++ % CHANNELS_MAX;
		sequences.channels[i] = channel;
		sequences.last[i] = 0;
	}
	return ++sequences.last[i];
}

void probe_mark_gap(void)
{
	for (size_t i = 0; i < CHANNELS_MAX; i++)
		sequences.last[i]++;
}

/* Filters and triggers take each number as 64 bits, and each string as a pointer. */
static void lay_out_for_filter(char *at, const struct sink_event *event)
{
	const uint64_t common[COMMON_FIELDS] = { (uint64_t)event->pid, (uint64_t)event->tid, 0,
						 event->sample.time };
	const struct event *own = event->event;
	const char *string = own->text;

	at = mempcpy(at, common, sizeof(common));
	for (size_t i = 0; i < EVENT_NUMBERS_MAX && number_type_of(own->id, i); i++)
		at = mempcpy(at, &own->numbers[i], sizeof(uint64_t));
	at = mempcpy(at, event->sample.values, probe_counters * sizeof(uint64_t));
	for (size_t i = 0; i < EVENT_STRINGS_MAX && event_types[own->id].strings[i]; i++) {
		at = mempcpy(at, &string, sizeof(string));
		string += strlen(string) + 1;
	}
}

static void record(struct lttng_ust_event_recorder *recorder, const struct sink_event *event,
		   struct lttng_ust_probe_ctx *origin)
{
	const struct lttng_ust_channel_buffer_ops *channel = recorder->chan->ops;
	const struct event *own = event->event;
	struct common_fields common = { event->pid, event->tid,
					event->nested ? 0 : next_in_sequence(recorder->chan),
					event->sample.time };
	char fixed[sizeof(common) + RECORD_FIXED_MAX],
		*at = mempcpy(fixed, &common, sizeof(common));
	struct lttng_ust_ring_buffer_ctx reservation;

	for (size_t i = 0; i < EVENT_NUMBERS_MAX && number_type_of(own->id, i); i++) {
		put_le(at, own->numbers[i], sizeof(uint64_t));
		at += number_size(number_type_of(own->id, i), true);
	}
	at = mempcpy(at, event->sample.values, probe_counters * sizeof(uint64_t));
	lttng_ust_ring_buffer_ctx_init(&reservation, recorder,
				       (size_t)(at - fixed) + text_size(own), 1, origin);
	if (channel->event_reserve(&reservation) < 0)
		return;
	channel->event_write(&reservation, fixed, (size_t)(at - fixed), 1);
	if (text_size(own)) {
		channel->event_write(&reservation, own->text, own->text_length, 1);
		channel->event_write(&reservation, "", 1, 1);
	}
	channel->event_commit(&reservation);
}

void probe_event(struct lttng_ust_event_common *target, const struct sink_event *event)
{
	struct lttng_ust_probe_ctx origin = { sizeof(origin), __builtin_return_address(0) };
	struct lttng_ust_event_recorder *recorder =
		target->type == LTTNG_UST_EVENT_TYPE_RECORDER ? target->child : NULL;
	bool filtered = load_relaxed(&target->eval_filter);
	char values[FIELDS_MAX * sizeof(uint64_t)];

	if (!load_relaxed(&target->enabled) ||
	    (recorder && !(load_relaxed(&recorder->chan->parent->enabled) &&
			   load_relaxed(&recorder->chan->parent->session->active))))
		return;
	if (filtered || !recorder)
		lay_out_for_filter(values, event);
	if (filtered &&
	    target->run_filter(target, values, &origin, NULL) != LTTNG_UST_EVENT_FILTER_ACCEPT)
		return;
	if (recorder) {
		record(recorder, event, &origin);
	} else if (target->type == LTTNG_UST_EVENT_TYPE_NOTIFIER) {
		struct lttng_ust_event_notifier *trigger = target->child;
		struct lttng_ust_notification_ctx capture = {
			sizeof(capture), load_relaxed(&trigger->eval_capture)
		};

		trigger->notification_send(trigger, values, &origin, &capture);
	}
}
