/* SPDX-License-Identifier: MIT */
/* Writes a folder of samples: CTF metadata and one stream. */
#ifndef SAMPLE_STREAM_H
#define SAMPLE_STREAM_H

#include "profile/profile.h"
#include "sample/format.h"

struct sample_stream {
	int folder, file;
	GByteArray *packet;
	uint64_t packet_begin, time;
	uint64_t size, max_size;
	uint64_t samples_in_packet, over_cap, unwritten;
	char *path;
	int error; /* the negative errno that ended it */
	GHashTable *object_ids;
};

/* Returns 0 or a negative errno. Close it either way. */
int stream_open(struct sample_stream *stream, const char *trace, int pid, uint64_t max_size,
		int64_t realtime_offset);
void stream_close(struct sample_stream *stream, bool discard);

void stream_write(struct sample_stream *stream, const struct sample_event *event);

/* Writes the event with these places, of struct code_place, after announcing their objects. */
void stream_write_places(struct sample_stream *stream, struct sample_event *event,
			 const GArray *places);

void stream_flush(struct sample_stream *stream);

#endif
