/* SPDX-License-Identifier: MIT */
#include "read/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "read/folders.h"
#include "read/header.h"
#include "read/packets.h"
#include "read/replay.h"
#include "store/session.h"

struct trace_reader {
	struct profile *profile;
	progress_fn *progress;
	uint64_t bytes_read, bytes_in_all;
	GHashTable *sessions; /* paths already counted */
	struct span_cache cache;
};

struct last_sample {
	struct sample sample;
	uint32_t broken_counters;
	char name[16];
};

struct process_reader {
	struct trace_reader *trace;
	struct replay_process shared;
	const struct counter_layout *layout;
	GPtrArray *unended; /* each stream's last thread */
	GHashTable *last_samples; /* by tid */
};

struct stream_reader {
	struct process_reader *process;
	struct replay *replay;
	struct sample sample;
};

static void note_last_sample(struct process_reader *process, const struct event *event,
			     const struct sample *sample)
{
	void *tid = GUINT_TO_POINTER(event->numbers[0]);
	struct last_sample *last = g_hash_table_lookup(process->last_samples, tid);

	if (last && last->sample.time > sample->time)
		return;
	last = g_new(struct last_sample, 1);
	last->sample = *sample;
	last->broken_counters = (uint32_t)event->numbers[1];
	g_strlcpy(last->name, event->text, sizeof(last->name));
	g_hash_table_insert(process->last_samples, tid, last);
}

static void start_thread(struct stream_reader *stream, const struct packet *packet)
{
	if (stream->replay) {
		stack_set_aside(&stream->replay->stack);
		replay_end(stream->replay);
	}
	stream->replay =
		replay_begin(&stream->process->shared, (int)packet->header.tid, &stream->sample);
}

/* Compact records build on earlier ones, so the counters are unknown until the next wide one. */
static void lose_track(struct stream_reader *stream)
{
	memset(stream->sample.values, 0xff, sizeof(stream->sample.values));
	if (stream->replay)
		replay_loss(stream->replay);
}

static bool read_records(struct stream_reader *stream, const struct packet *packet)
{
	const struct counter_layout *layout = stream->process->layout;
	const char *at = packet->records, *end = at + packet->size;
	struct sample *sample = &stream->sample;
	struct event event;

	if (packet->size && stream->replay &&
	    (int)packet->header.tid != stream->replay->thread->tid &&
	    ((unsigned char)*at & ~RECORD_WIDE) != EVENT_THREAD_START)
		return false;
	/* A steady record counts from the record before it, which may be in the last packet. */
	if (packet->header.time_begin - sample->time >= (uint64_t)1 << (COMPACT_TIME_BITS - 1))
		sample->time = packet->header.time_begin;
	while (at < end) {
		uint64_t before = sample->time;
		size_t size = record_decode(at, (size_t)(end - at), layout, &event, sample);

		if (unlikely(!size || sample->time < before ||
			     sample->time > packet->header.time_end))
			return false;
		at += size;
		if (unlikely(event.id == EVENT_THREAD_START || !stream->replay))
			start_thread(stream, packet);
		if (unlikely(event.id == EVENT_OTHER_THREAD_END))
			note_last_sample(stream->process, &event, sample);
		else
			replay_event(stream->replay, &event, sample);
	}
	return true;
}

static void read_stream(struct process_reader *process, struct profile_process *owner, int folder,
			const char *path, guint number)
{
	struct trace_reader *trace = process->trace;
	struct stream_reader stream = { .process = process };
	struct packet_reader reader;
	struct packet packet;
	int error = packets_open(&reader, folder, number);
	uint64_t lost = 0;

	lose_track(&stream);
	while (!error && packets_next(&reader, &packet)) {
		if (packet.after_damage)
			lose_track(&stream);
		if (read_records(&stream, &packet) && !packet.cut_short) {
			lost = packet.header.lost;
		} else {
			reader.damaged = true;
			lose_track(&stream);
		}
		if (stream.replay && (int)packet.header.tid == stream.replay->thread->tid)
			memcpy(stream.replay->thread->name, packet.header.name,
			       sizeof(packet.header.name));
		trace->bytes_read += packet.size;
		if (trace->progress)
			trace->progress(trace->bytes_read, trace->bytes_in_all);
	}
	if (error)
		profile_problem(trace->profile, "%s/" STREAM_PREFIX "%u: %s", path, number,
				g_strerror(-error));
	else if (reader.damaged)
		profile_problem(trace->profile,
				"%s/" STREAM_PREFIX
				"%u is damaged or cut short; the report has what could be read",
				path, number);
	else if (!stream.replay && !reader.ring)
		profile_problem(
			trace->profile,
			"%s/" STREAM_PREFIX
			"%u is empty: it was cut short, or its process was killed as it began",
			path, number);
	trace->profile->lost_events += lost;
	owner->running |= reader.running;
	packets_close(&reader);
	if (stream.replay) {
		/* Losses at the very end have no notice, and the stack would outlive them. */
		if (lost > stream.replay->lost_total)
			replay_loss(stream.replay);
		stack_set_aside(&stream.replay->stack);
		g_ptr_array_add(process->unended, stream.replay);
	}
}

static void end_threads(const struct process_reader *process)
{
	for (guint i = 0; i < process->unended->len; i++) {
		struct replay *replay = process->unended->pdata[i];
		struct profile_thread *thread = replay->thread;
		const struct last_sample *last =
			g_hash_table_lookup(process->last_samples, GUINT_TO_POINTER(thread->tid));

		if (last && last->sample.time > thread->started_at) {
			replay_last_sample(replay, &last->sample, last->broken_counters);
			if (*last->name)
				memcpy(thread->name, last->name, sizeof(thread->name));
		}
		replay_end(replay);
	}
}

static void read_process(int folder, const char *path, void *argument)
{
	struct trace_reader *trace = argument;
	struct profile *profile = trace->profile;
	g_autoptr(GArray) streams = folder_numbers(folder, STREAM_PREFIX);
	struct process_reader process = { .trace = trace };
	struct process_header header;
	struct profile_process *owner;

	if (header_read(folder, &header)) {
		header_clear(&header);
		return;
	}
	owner = g_new(struct profile_process, 1);
	*owner = (struct profile_process){ profile_string(profile, header.host),
					   profile_string(profile, header.program), header.pid };
	g_ptr_array_add(profile->processes, owner);

	process.shared = (struct replay_process){ .profile = profile,
						  .process = owner,
						  .cache = &trace->cache };
	process.layout = &header.layout;
	memset(process.shared.sources, -1, sizeof(process.shared.sources));
	for (unsigned int i = 0; i < header.layout.count; i++) {
		int column = profile_column(profile, header.counter_names[i]);

		if (column != NO_COLUMN)
			process.shared.sources[column] = (int)i;
	}
	process.unended = g_ptr_array_new();
	process.last_samples = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < streams->len; i++)
		read_stream(&process, owner, folder, path, g_array_index(streams, guint, i));
	end_threads(&process);
	g_ptr_array_unref(process.unended);
	g_hash_table_unref(process.last_samples);
	header_clear(&header);
}

/* Counts the events of threads that had no ring, once for each session file. */
static void add_session(struct trace_reader *trace, const char *path, const char *up)
{
	g_autofree char *name = g_build_filename(path, up, SESSION_NAME, NULL);
	int fd = folder_open_file(AT_FDCWD, name, -1, O_RDONLY);
	struct session session = { 0 };

	if (fd < 0)
		return;
	if (g_hash_table_add(trace->sessions, g_canonicalize_filename(name, NULL)))
		read_at(fd, &session, sizeof(session), 0);
	close(fd);
	trace->profile->lost_events += session.lost;
}

static void note_rings_without_stream(struct trace_reader *trace, int folder, const char *path)
{
	g_autoptr(GArray) rings = folder_numbers(folder, RING_PREFIX);

	for (guint i = 0; i < rings->len; i++) {
		g_autofree char *stream =
			g_strdup_printf(STREAM_PREFIX "%u", g_array_index(rings, guint, i));

		if (faccessat(folder, stream, F_OK, AT_SYMLINK_NOFOLLOW))
			profile_problem(trace->profile, "%s is damaged: %s is missing", path,
					stream);
	}
}

/* The first pass, since every row needs to know all the counters. */
static void survey_process(int folder, const char *path, void *argument)
{
	struct trace_reader *trace = argument;
	g_autoptr(GArray) streams = folder_numbers(folder, STREAM_PREFIX);
	struct process_header header;
	const char *problem = header_read(folder, &header);

	if (problem)
		profile_problem(trace->profile, "%s is left out: %s", path, problem);
	for (unsigned int i = 0; !problem && i < header.layout.count; i++)
		if (profile_add_counter(trace->profile, header.counter_names[i]) == NO_COLUMN)
			profile_problem(trace->profile, "counter %s is left out: a report holds %d",
					header.counter_names[i], COUNTERS_MAX);
	header_clear(&header);
	add_session(trace, path, "..");
	note_rings_without_stream(trace, folder, path);

	for (guint i = 0; i < streams->len; i++) {
		int fd = folder_open_file(folder, STREAM_PREFIX, g_array_index(streams, guint, i),
					  O_RDONLY);

		if (fd >= 0) {
			trace->bytes_in_all += file_size(fd);
			close(fd);
		}
	}
}

bool trace_read(const char *path, struct profile *profile, progress_fn *progress)
{
	g_autofree struct trace_reader *trace = g_new0(struct trace_reader, 1);
	int error;

	trace->profile = profile;
	trace->progress = progress;
	trace->sessions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	error = trace_for_each_process(path, survey_process, trace);
	if (error)
		profile_problem(profile, "cannot read %s%s: %s", error == -EACCES ? "all of " : "",
				path, g_strerror(-error));
	trace_for_each_process(path, read_process, trace);
	add_session(trace, path, ".");
	g_hash_table_unref(trace->sessions);

	if (profile->processes->len || profile->lost_events)
		return true;
	if (!profile->problems->len)
		profile_problem(profile,
				"there is no trace in %s; name the folder that 'lttng-perf record' "
				"or LTTNG_PERF_OUTPUT wrote to",
				path);
	return false;
}
