/* SPDX-License-Identifier: MIT */
#include "lttng/streams.h"

struct stream_state *stream_state(struct streams *streams, const bt_stream *stream)
{
	struct stream_state *state = g_hash_table_lookup(streams->states, stream);

	if (!state) {
		state = g_new0(struct stream_state, 1);
		g_hash_table_insert(streams->states, (void *)stream, state);
	}
	return state;
}

uint64_t clock_snapshot_ns(const bt_clock_snapshot *snapshot)
{
	uint64_t rate =
		bt_clock_class_get_frequency(bt_clock_snapshot_borrow_clock_class_const(snapshot));
	uint64_t cycles = bt_clock_snapshot_get_value(snapshot);

	if (rate == SECOND)
		return cycles;
	return cycles / rate * SECOND + whole_u64((double)(cycles % rate) * 1e9 / (double)rate);
}

static void add_window(struct streams *streams, uint64_t begin, uint64_t end)
{
	g_array_append_vals(streams->windows, &((struct loss_window){ begin, end }), 1);
}

static void begin_packet(struct streams *streams, const bt_message *message)
{
	const bt_stream *stream = bt_packet_borrow_stream_const(
		bt_message_packet_beginning_borrow_packet_const(message));
	struct stream_state *state = stream_state(streams, stream);
	uint64_t now;

	if (!bt_stream_class_packets_have_beginning_default_clock_snapshot(
		    bt_stream_borrow_class_const(stream)))
		return;
	now = clock_snapshot_ns(
		bt_message_packet_beginning_borrow_default_clock_snapshot_const(message));
	/* In a snapshot, what came before a stream's first packet has been overwritten. */
	if (!state->has_begun)
		add_window(streams, 0, now);
	/* A flush closes a packet even with no room for the next, whose losses then precede it. */
	else if (state->has_discarded && now > state->last_packet_end)
		add_window(streams, state->last_event_at, now);
	state->has_begun = true;
}

/* A full packet stays open until there is room for the next: its losses follow its last event. */
static void end_packet(struct streams *streams, const bt_message *message)
{
	const bt_stream *stream =
		bt_packet_borrow_stream_const(bt_message_packet_end_borrow_packet_const(message));
	struct stream_state *state = stream_state(streams, stream);

	if (!bt_stream_class_packets_have_end_default_clock_snapshot(
		    bt_stream_borrow_class_const(stream)))
		return;
	state->last_packet_end = clock_snapshot_ns(
		bt_message_packet_end_borrow_default_clock_snapshot_const(message));
	if (state->has_discarded)
		add_window(streams, state->last_event_at, state->last_packet_end);
	state->has_discarded = false;
}

static void discard_packets(struct streams *streams, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
	uint64_t count = 1;

	if (bt_message_discarded_packets_get_count(message, &count) !=
	    BT_PROPERTY_AVAILABILITY_AVAILABLE)
		count = 1;
	streams->lost_packets += count;
	if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		add_window(
			streams, stream_state(streams, stream)->last_event_at,
			clock_snapshot_ns(
				bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
					message)));
}

void streams_take(struct streams *streams, const bt_message *message)
{
	uint64_t count;

	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		begin_packet(streams, message);
		break;
	case BT_MESSAGE_TYPE_PACKET_END:
		end_packet(streams, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		stream_state(streams, bt_message_discarded_events_borrow_stream_const(message))
			->has_discarded = true;
		if (bt_message_discarded_events_get_count(message, &count) ==
		    BT_PROPERTY_AVAILABILITY_AVAILABLE)
			streams->profile->lost_events += count;
		else
			streams->lost_uncounted = true;
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		discard_packets(streams, message);
		break;
	case BT_MESSAGE_TYPE_STREAM_END: /* another stream may get its address */
		g_hash_table_remove(streams->states,
				    bt_message_stream_end_borrow_stream_const(message));
		break;
	default:
		break;
	}
}
