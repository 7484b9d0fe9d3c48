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

static void add_window(struct streams *streams, uint64_t begin, const bt_clock_snapshot *end)
{
	struct loss_window window = { begin, bt_clock_snapshot_get_value(end) };

	g_array_append_val(streams->windows, window);
}

/* In a snapshot, what came before a stream's first packet has been overwritten. */
static void begin_packet(struct streams *streams, const bt_message *message)
{
	const bt_stream *stream = bt_packet_borrow_stream_const(
		bt_message_packet_beginning_borrow_packet_const(message));
	struct stream_state *state = stream_state(streams, stream);

	if (!state->has_begun && bt_stream_class_packets_have_beginning_default_clock_snapshot(
					 bt_stream_borrow_class_const(stream)))
		add_window(
			streams, 0,
			bt_message_packet_beginning_borrow_default_clock_snapshot_const(message));
	state->has_begun = true;
}

/* A packet stays open while there is no room for the next, so its losses follow its last event. */
static void end_packet(struct streams *streams, const bt_message *message)
{
	const bt_stream *stream =
		bt_packet_borrow_stream_const(bt_message_packet_end_borrow_packet_const(message));
	struct stream_state *state = stream_state(streams, stream);

	if (state->has_discarded && bt_stream_class_packets_have_end_default_clock_snapshot(
					    bt_stream_borrow_class_const(stream)))
		add_window(streams, state->last_event_at,
			   bt_message_packet_end_borrow_default_clock_snapshot_const(message));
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
		add_window(streams, stream_state(streams, stream)->last_event_at,
			   bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
				   message));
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
