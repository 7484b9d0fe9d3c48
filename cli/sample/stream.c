/* SPDX-License-Identifier: MIT */
#include "sample/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/metadata.h"
#include "store/ring_file.h"

#define PACKET_SIZE (64 * KIB)

static void describe_event(const struct sample_event_type *type, struct text *out)
{
	text_printf(out,
		    "event {\n\tname = \"lttng_perf:%s\";\n\tid = %d;\n\tstream_id = 0;\n"
		    "\tfields := struct {",
		    type->name, RECORD_WIDE | (int)(type - sample_event_types));
	for (size_t i = 0; i < SAMPLE_NUMBERS_MAX && type->numbers[i].name; i++)
		text_printf(out, " uint%d_t _%s;", 8 * type->numbers[i].size,
			    type->numbers[i].name);
	for (size_t i = 0; i < SAMPLE_STRINGS_MAX && type->strings[i]; i++)
		text_printf(out, " string _%s;", type->strings[i]);
	if (type->places)
		text_printf(out,
			    " uint16_t length; struct { uint32_t object; hex64_t offset; } "
			    "_%s[length];",
			    type->places);
	text_printf(out, " };\n};\n");
}

static int write_metadata(const char *folder, int pid, int64_t realtime_offset)
{
	g_autofree char *buffer = g_malloc(METADATA_SIZE_MAX),
			*path = g_build_filename(folder, METADATA_NAME, NULL);
	struct text text = text_in(buffer, METADATA_SIZE_MAX);
	struct utsname system = { 0 };

	uname(&system);
	metadata_begin(
		&(struct trace_description){ system.nodename, "lttng-perf", pid, realtime_offset },
		&text);
	text_printf(&text, SAMPLES_MARK "};\n\n");
	for (size_t id = 0; id < SAMPLE_EVENT_COUNT; id++)
		describe_event(&sample_event_types[id], &text);
	return g_file_set_contents_full(path, buffer, (gssize)text.length, G_FILE_SET_CONTENTS_NONE,
					0600, NULL)
		       ? 0
		       : -ENOSPC;
}

int stream_open(struct sample_stream *stream, const char *trace, int pid, uint64_t max_size,
		int64_t realtime_offset)
{
	char *path = g_strdup_printf("%s/" SAMPLES_PREFIX "%d-XXXXXX", trace, pid);

	*stream = (struct sample_stream){ -1,
					  -1,
					  g_byte_array_new(),
					  .max_size = max_size,
					  .path = path,
					  .object_ids = g_hash_table_new(NULL, NULL) };
	stream->packet_begin = stream->time = clock_monotonic();
	if (!g_mkdtemp(path) || (stream->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return -errno;
	stream->file = openat(stream->folder, STREAM_PREFIX "0",
			      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* The lock tells readers that the sampler lives. */
	if (stream->file < 0 || flock(stream->file, LOCK_EX))
		return -errno;
	return write_metadata(path, pid, realtime_offset);
}

void stream_close(struct sample_stream *stream, bool discard)
{
	static const char *const files[] = { METADATA_NAME, STREAM_PREFIX "0" };

	for (size_t i = 0; discard && i < ARRAY_SIZE(files); i++)
		unlinkat(stream->folder, files[i], 0);
	if (discard)
		rmdir(stream->path);
	g_free(stream->path);
	close(stream->file);
	close(stream->folder);
	g_byte_array_unref(stream->packet);
	g_hash_table_unref(stream->object_ids);
}

void stream_flush(struct sample_stream *stream)
{
	uint64_t size = sizeof(struct packet_header) + stream->packet->len;
	struct packet_header header = { htole32(CTF_MAGIC),
					0,
					htole64(stream->packet_begin),
					htole64(stream->time),
					htole64(8 * size),
					htole64(8 * size) };

	if (!stream->packet->len)
		return;
	g_byte_array_prepend(stream->packet, (const void *)&header, sizeof(header));
	errno = ENOSPC;
	/* Later packets would name objects that only this one announces, so a failure is final. */
	if (!stream->error && pwrite(stream->file, stream->packet->data, size,
				     (off_t)stream->size) != (ssize_t)size) {
		stream->error = -errno;
		(void)!ftruncate(stream->file, (off_t)stream->size);
	}
	if (stream->error)
		stream->unwritten += stream->samples_in_packet;
	else
		stream->size += size;
	stream->samples_in_packet = 0;
	stream->packet_begin = stream->time;
	g_byte_array_set_size(stream->packet, 0);
}

static void put(struct sample_stream *stream, uint64_t number, guint size)
{
	uint64_t bytes = htole64(number);

	g_byte_array_append(stream->packet, (const void *)&bytes, size);
}

void stream_write(struct sample_stream *stream, const struct sample_event *event)
{
	const struct sample_event_type *type = &sample_event_types[event->id];

	stream->time = max_u64(stream->time, event->time);
	put(stream, RECORD_WIDE | event->id, 1);
	put(stream, stream->time, 8);
	for (size_t i = 0; i < SAMPLE_NUMBERS_MAX && type->numbers[i].name; i++)
		put(stream, event->numbers[i], type->numbers[i].size);
	for (size_t i = 0; i < SAMPLE_STRINGS_MAX && type->strings[i]; i++)
		g_byte_array_append(stream->packet, (const void *)event->strings[i],
				    (guint)strlen(event->strings[i]) + 1);
	if (type->places) {
		put(stream, event->place_count, 2);
		g_byte_array_append(stream->packet, (const void *)event->places,
				    event->place_count * (guint)sizeof(*event->places));
		stream->samples_in_packet++;
	}
	if (stream->packet->len >= PACKET_SIZE)
		stream_flush(stream);
}

static uint32_t id_of(struct sample_stream *stream, const struct profile_object *object)
{
	guint id = GPOINTER_TO_UINT(g_hash_table_lookup(stream->object_ids, object));

	if (!id && object) {
		id = g_hash_table_size(stream->object_ids) + 1;
		g_hash_table_insert(stream->object_ids, (void *)object, GUINT_TO_POINTER(id));
		stream_write(stream, &(struct sample_event){ SAMPLE_OBJECT,
							     0,
							     { id },
							     { object->build_id, object->path } });
	}
	return id;
}

void stream_write_places(struct sample_stream *stream, struct sample_event *event,
			 const GArray *places)
{
	g_autofree struct stored_place *stored = NULL;

	/* The last of the cap is for the closing events. */
	if (stream->size + stream->packet->len + 16 * KIB > stream->max_size) {
		stream->over_cap++;
		return;
	}
	stored = g_new(struct stored_place, places->len);
	for (guint i = 0; i < places->len; i++) {
		const struct code_place *place = &g_array_index(places, struct code_place, i);

		stored[i] = (struct stored_place){ htole32(id_of(stream, place->object)),
						   htole64(place->offset) };
	}
	event->place_count = (uint16_t)MIN(places->len, UINT16_MAX);
	event->places = stored;
	stream_write(stream, event);
}
