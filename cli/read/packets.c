/* SPDX-License-Identifier: MIT */
#include "read/packets.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "read/folders.h"
#include "read/rings.h"

#define HEADER_SIZE sizeof(struct packet_header)
#define SEARCH_CHUNK (64 * KIB)

int packets_open(struct packet_reader *reader, int folder, unsigned int number)
{
	int ring = folder_open_file(folder, RING_PREFIX, number, O_RDONLY);
	bool blank = false;

	*reader = (struct packet_reader){ .stream = folder_open_file(folder, STREAM_PREFIX, number,
								     O_RDONLY) };
	/* The ring first: the stream only grows, and the ring says how much of it is whole. */
	if (ring >= 0) {
		reader->ring = ring_copy_new(ring, &blank);
		reader->damaged = !reader->ring && !blank;
		reader->running = reader->ring && ring_has_writer(ring);
		close(ring);
	}
	if (reader->stream < 0)
		return reader->stream;
	reader->end = file_size(reader->stream);
	/* A stream gets no packet before its ring is made. */
	reader->damaged |= ring >= 0 && blank && reader->end;
	if (reader->ring) {
		uint64_t whole = ring_file_packet(reader->ring, reader->ring->drained)->file_offset;

		reader->damaged |= whole > reader->end;
		reader->end = min_u64(reader->end, whole);
	}
	return 0;
}

static char *buffer_for(struct packet_reader *reader, size_t size)
{
	if (size + 8 > reader->buffer_size) {
		g_free(reader->buffer);
		reader->buffer_size = size + 8;
		reader->buffer = g_malloc0(reader->buffer_size);
	}
	return reader->buffer;
}

static bool parse_header(const char *bytes, struct packet *packet)
{
	struct packet_header *header = &packet->header;

	memcpy(header, bytes, HEADER_SIZE);
	header->time_begin = le64toh(header->time_begin);
	header->time_end = le64toh(header->time_end);
	header->content_size = le64toh(header->content_size);
	header->packet_size = le64toh(header->packet_size);
	header->lost = le64toh(header->lost);
	header->pid = le32toh(header->pid);
	header->tid = le32toh(header->tid);
	header->name[sizeof(header->name) - 1] = '\0';
	packet->size = header->content_size / 8 - HEADER_SIZE;
	return le32toh(header->magic) == CTF_MAGIC && !header->stream_id &&
	       (header->packet_size - header->content_size) / 8 <= PACKET_PADDING_MAX &&
	       packet->size <= BUFFER_MAX && header->time_begin <= header->time_end;
}

static void skip_to_next_magic(struct packet_reader *reader)
{
	const uint32_t magic = htole32(CTF_MAGIC);
	char *chunk = buffer_for(reader, SEARCH_CHUNK);

	for (reader->offset++; reader->offset < reader->end;
	     reader->offset += SEARCH_CHUNK - sizeof(magic)) {
		size_t size = read_at(reader->stream, chunk, SEARCH_CHUNK, reader->offset);
		const char *found = memmem(chunk, size, &magic, sizeof(magic));

		if (found) {
			reader->offset += (uint64_t)(found - chunk);
			return;
		}
	}
}

static bool next_in_stream(struct packet_reader *reader, struct packet *packet)
{
	char header[HEADER_SIZE];

	while (reader->offset < reader->end) {
		uint64_t left = excess_u64(reader->end - reader->offset, HEADER_SIZE);

		if (read_at(reader->stream, header, HEADER_SIZE, reader->offset) == HEADER_SIZE &&
		    parse_header(header, packet)) {
			size_t wanted = packet->size, present = min_u64(wanted, left);

			packet->records = buffer_for(reader, present);
			packet->size = read_at(reader->stream, reader->buffer, present,
					       reader->offset + HEADER_SIZE);
			packet->cut_short = packet->size < wanted;
			reader->damaged |= packet->cut_short;
			reader->offset += packet->header.packet_size / 8;
			return true;
		}
		reader->damaged = packet->after_damage = true;
		skip_to_next_magic(reader);
	}
	return false;
}

static bool next_in_ring(struct packet_reader *reader, struct packet *packet)
{
	struct ring_file *ring = reader->ring;

	while (ring && ring->drained != ring->closed) {
		char *bytes = buffer_for(reader, PACKET_SIZE_MAX(ring->capacity));
		size_t size = ring_file_copy_packet(ring, ring->drained++, ring->capacity, bytes);

		if (size && parse_header(bytes, packet) && packet->header.packet_size / 8 == size) {
			packet->records = bytes + HEADER_SIZE;
			return true;
		}
		reader->damaged = packet->after_damage = true;
	}
	return false;
}

bool packets_next(struct packet_reader *reader, struct packet *packet)
{
	*packet = (struct packet){ 0 };
	return next_in_stream(reader, packet) || next_in_ring(reader, packet);
}

void packets_close(struct packet_reader *reader)
{
	if (reader->stream >= 0)
		close(reader->stream);
	ring_copy_free(reader->ring);
	g_free(reader->buffer);
}
