/* SPDX-License-Identifier: MIT */
#include "read/samples.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/branches.h"
#include "read/folders.h"
#include "read/header.h"
#include "read/packets.h"
#include "read/rings.h"
#include "sample/format.h"
#include "store/session.h"

struct sample_reader {
	struct profile *profile;
	const char *host;
	struct sampled_event *events[UINT8_MAX + 1];
	GHashTable *objects, *threads;
	uint64_t losses[3];
};

struct bytes {
	const char *at, *end;
};

static bool take_number(struct bytes *in, size_t size, uint64_t *number)
{
	*number = 0;
	if ((size_t)(in->end - in->at) < size)
		return false;
	memcpy(number, in->at, size);
	*number = le64toh(*number);
	in->at += size;
	return true;
}

static bool take_event(struct bytes *in, struct sample_event *event)
{
	const struct sample_event_type *type;
	uint64_t id, count = 0;

	if (!take_number(in, 1, &id) || id - RECORD_WIDE >= SAMPLE_EVENT_COUNT ||
	    !take_number(in, 8, &event->time))
		return false;
	event->id = (enum sample_event_id)(id - RECORD_WIDE);
	type = &sample_event_types[event->id];
	for (size_t i = 0; i < SAMPLE_NUMBERS_MAX; i++)
		if (!take_number(in, type->numbers[i].size, &event->numbers[i]))
			return false;
	for (size_t i = 0; i < SAMPLE_STRINGS_MAX && type->strings[i]; i++) {
		event->strings[i] = in->at;
		in->at = memchr(in->at, '\0', (size_t)(in->end - in->at));
		if (!in->at)
			return false;
		in->at++;
	}
	if (type->places && (!take_number(in, 2, &count) || !count ||
			     count * sizeof(*event->places) > (size_t)(in->end - in->at)))
		return false;
	event->place_count = (uint16_t)count;
	event->places = (const void *)in->at;
	in->at += count * sizeof(*event->places);
	return true;
}

static struct code_site *site_of(const struct sample_reader *reader,
				 const struct stored_place *place)
{
	struct code_site *site = profile_site(
		reader->profile,
		(struct code_place){ g_hash_table_lookup(reader->objects,
							 GUINT_TO_POINTER(le32toh(place->object))),
				     le64toh(place->offset) });

	site->shown = true;
	return site;
}

static bool add_sample(struct sample_reader *reader, const struct sample_event *event)
{
	struct sampled_thread *thread =
		g_hash_table_lookup(reader->threads, GUINT_TO_POINTER(event->numbers[1]));
	struct taken_sample sample = { event->time, event->numbers[4],
				       reader->events[event->numbers[3]] };
	struct sampled_stack *stack;

	if (!thread || !sample.event)
		return false;
	stack = g_malloc(sizeof(*stack) + event->place_count * sizeof(void *));
	stack->length = event->place_count;
	for (guint i = 0; i < stack->length; i++)
		stack->sites[i] = site_of(reader, &event->places[i]);
	sample.stack = samples_stack(reader->profile->samples, stack);
	g_array_append_val(thread->samples, sample);
	return true;
}

static void add_source(struct sample_reader *reader, const struct sample_event *event)
{
	struct profile *profile = reader->profile;
	struct sampled_event *source =
		samples_event(profile->samples, profile_string(profile, event->strings[0]));

	reader->events[event->numbers[0]] = source;
	source->scope = profile_string(profile, event->strings[1]);
	source->period = event->numbers[1];
	source->frequency = event->numbers[2];
	source->precision = (unsigned int)event->numbers[3];
	source->coverage = (double)event->numbers[4] / FULL_COVERAGE;
}

static void add_recent_branches(const struct sample_reader *reader,
				const struct sample_event *event)
{
	struct profile *profile = reader->profile;
	GArray *path = branches_start_path(
		profile->branches,
		&(struct branch_path){ reader->host, profile_string(profile, event->strings[0]),
				       (int)event->numbers[0], (int)event->numbers[1],
				       event->numbers[1] ? -1 : (int)event->numbers[2] });

	profile->branches->source = "hardware";
	profile->branches->facility = profile_string(profile, event->strings[1]);
	for (guint i = 0; i + 1 < event->place_count; i += 2)
		g_array_append_vals(path,
				    &((struct branch){ site_of(reader, &event->places[i]),
						       site_of(reader, &event->places[i + 1]) }),
				    1);
}

static bool apply(struct sample_reader *reader, const struct sample_event *event)
{
	struct profile *profile = reader->profile;

	switch (event->id) {
	case SAMPLE_SOURCE:
		add_source(reader, event);
		return true;
	case SAMPLE_OBJECT:
		g_hash_table_insert(
			reader->objects, GUINT_TO_POINTER(event->numbers[0]),
			(void *)profile_object(profile, event->strings[1], event->strings[0]));
		return true;
	case SAMPLE_THREAD:
		g_hash_table_insert(reader->threads, GUINT_TO_POINTER(event->numbers[1]),
				    samples_add_thread(profile->samples, reader->host,
						       (int)event->numbers[0],
						       (int)event->numbers[1],
						       profile_string(profile, event->strings[0])));
		return true;
	case SAMPLE_LOSSES:
		for (size_t i = 0; i < ARRAY_SIZE(reader->losses); i++)
			reader->losses[i] = max_u64(reader->losses[i], event->numbers[i]);
		return true;
	case SAMPLE_EDGE:
		if (event->place_count == 2)
			branches_count(profile->branches,
				       &(struct branch){ site_of(reader, &event->places[0]),
							 site_of(reader, &event->places[1]),
							 event->numbers[0], event->numbers[1],
							 event->numbers[2] });
		return event->place_count == 2;
	case SAMPLE_RECENT_BRANCHES:
		add_recent_branches(reader, event);
		return true;
	default:
		return add_sample(reader, event);
	}
}

/* A sampler that lives may be holding the last moments of a program that has ended. */
static void await_sampler(int folder, const char *path)
{
	g_autofree char *trace = g_build_filename(path, "..", NULL);
	int stream = folder_open_file(folder, STREAM_PREFIX, 0, O_RDONLY);
	struct session *session;

	if (stream >= 0 && ring_has_writer(stream) && !session_open(trace, &session)) {
		session_await_samplers(session);
		munmap(session, SESSION_FILE_SIZE);
	}
	if (stream >= 0)
		close(stream);
}

void samples_read(struct profile *profile, int folder, const char *path)
{
	g_autoptr(GHashTable) objects = g_hash_table_new(NULL, NULL),
			      threads = g_hash_table_new(NULL, NULL);
	struct sample_reader reader = { .profile = profile,
					.objects = objects,
					.threads = threads };
	struct process_header header;
	const char *problem = header_read(folder, &header);
	struct packet_reader packets;
	struct packet packet;
	bool damaged;

	reader.host = problem ? NULL : profile_string(profile, header.host);
	header_clear(&header);
	if (problem) {
		profile_problem(profile, "%s is left out: %s", path, problem);
		return;
	}
	await_sampler(folder, path);
	damaged = packets_open(&packets, folder, 0);
	while (packets_next(&packets, &packet)) {
		struct bytes in = { packet.records, packet.records + packet.size };
		struct sample_event event;
		bool whole = true;

		while (whole && in.at < in.end)
			whole = take_event(&in, &event) && apply(&reader, &event);
		damaged |= !whole;
	}
	if (damaged || packets.damaged)
		profile_problem(profile, "%s" PARTLY_READ, path);
	packets_close(&packets);
	profile->lost_events += reader.losses[0];
	profile->samples->lost += reader.losses[0];
	profile->samples->throttled += reader.losses[1];
	profile->samples->unknown += reader.losses[2];
}
