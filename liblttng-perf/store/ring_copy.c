/* SPDX-License-Identifier: MIT */
#include "store/ring_copy.h"

#include <unistd.h>

#include "base/sys.h"
#include "store/backing.h"

#define HEADER_ATTEMPTS 1000
#define COPY_ATTEMPTS 20

/* A read is not atomic, so take the header when two in a row agree on the packets. */
static bool read_header(int fd, struct ring_file *header, struct ring_file *scratch)
{
	for (int attempt = 0; attempt < HEADER_ATTEMPTS; attempt++) {
		if (read_at(fd, header, sizeof(*header), 0) != sizeof(*header) ||
		    read_at(fd, scratch, sizeof(*scratch), 0) != sizeof(*scratch))
			return false;
		if (header->closed == scratch->closed && header->drained == scratch->drained)
			return true;
	}
	return false;
}

/* The packets of a ring that overwrites have no place in a stream until now. */
static void place_from_start(struct ring_file *copy)
{
	uint64_t first = ring_file_packet(copy, copy->drained)->file_offset;

	for (uint64_t number = copy->drained; number <= copy->closed; number++)
		ring_file_packet(copy, number)->file_offset -= first;
}

/* headers has room for three. */
static struct ring_file *copy_once(int fd, struct ring_file *headers, bool *blank, bool *overtaken)
{
	const struct ring_file *first = &headers[0], *later = &headers[1];
	bool complete = read_header(fd, &headers[0], &headers[2]);
	struct ring_file *copy;

	*blank = !first->magic && !first->head && !first->closed;
	if (!complete || !ring_file_valid(first, excess_u64(file_size(fd), RING_DATA_OFFSET)) ||
	    !(copy = sys_allocate(RING_DATA_OFFSET + first->size)))
		return NULL;
	read_at(fd, ring_file_data(copy), first->size, RING_DATA_OFFSET);
	*copy = *first;
	/* What was drained meanwhile may be overwritten in our copy, but is in the stream. */
	*overtaken = read_header(fd, &headers[1], &headers[2]) && later->drained > first->closed;
	if (*overtaken) {
		*copy = *later;
		copy->closed = copy->drained;
	} else {
		copy->drained = min_u64(max_u64(later->drained, first->drained), first->closed);
		ring_file_seal(copy);
	}
	copy->capacity = copy->size = first->size;
	return copy;
}

struct ring_file *ring_copy_new(int fd, bool *blank)
{
	struct ring_file *headers = sys_allocate(3 * sizeof(*headers)), *copy = NULL;
	bool overtaken = true;

	*blank = false;
	for (int attempt = 0; headers && attempt < COPY_ATTEMPTS; attempt++) {
		ring_copy_free(copy);
		copy = copy_once(fd, headers, blank, &overtaken);
		if (!copy || !copy->overwrites || !overtaken)
			break;
	}
	if (copy && copy->overwrites)
		place_from_start(copy);
	if (headers)
		sys_unmap(headers, 3 * sizeof(*headers));
	return copy;
}

void ring_copy_free(struct ring_file *copy)
{
	if (copy)
		sys_unmap(copy, RING_DATA_OFFSET + copy->capacity);
}
