/* SPDX-License-Identifier: MIT */
#include "store/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/process.h"
#include "base/sys.h"
#include "store/backing.h"
#include "store/folder.h"

struct file_name {
	char text[24];
};

static struct file_name name_of(const struct ring *ring, const char *prefix)
{
	struct file_name name;
	struct text text = TEXT_IN(name.text);

	text_printf(&text, "%s%u", prefix, ring->number);
	return name;
}

static int reopen(struct descriptor *file, int folder, const struct file_name *name, int flags,
		  const struct file_identity *identity)
{
	int error = descriptor_open(file, folder, name->text, flags);

	if (!error && !file_same(&file->identity, identity)) {
		descriptor_close(file);
		return -ESTALE;
	}
	return error;
}

static size_t mapping_size(const struct ring *ring)
{
	return RING_DATA_OFFSET + ring->capacity;
}

static int map_file(struct ring *ring, int fd)
{
	void *address = NULL;
	/* The lock lasts as long as the mapping, and tells readers that the writer lives. */
	int error = (int)sys(SYS_flock, fd, LOCK_EX | LOCK_NB);

	if (error != -EBADF)
		error = file_back_for_mapping(fd, RING_DATA_OFFSET + RING_INITIAL_SIZE);
	if (!error)
		error = sys_map(&address, mapping_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED,
				fd);
	if (error)
		return error;
	sys(SYS_madvise, address, mapping_size(ring), MADV_DONTFORK);
	ring->file = address;
	return 0;
}

static int create_files(int folder, void *argument)
{
	struct ring *ring = argument;
	struct file_name stream = name_of(ring, STREAM_PREFIX), name = name_of(ring, RING_PREFIX);
	struct descriptor file;
	int error = descriptor_open(&file, folder, stream.text, O_WRONLY | O_CREAT | O_EXCL);

	ring->stream_identity = file.identity;
	descriptor_close(&file);
	if (!error)
		error = descriptor_open(&file, folder, name.text, O_RDWR | O_CREAT | O_EXCL);
	ring->ring_identity = file.identity;
	if (!error)
		error = map_file(ring, file.fd);
	descriptor_close(&file);
	if (error) {
		sys(SYS_unlinkat, folder, name.text, 0);
		sys(SYS_unlinkat, folder, stream.text, 0);
	}
	return error;
}

struct ring *ring_create(uint64_t capacity)
{
	struct ring *ring = arena_allocate(sizeof(*ring));
	int error = ring ? folder_error() : -ENOMEM;

	if (!error && !folder_spend(RING_DATA_OFFSET + RING_INITIAL_SIZE, 0))
		error = ERROR_OVER_CAP;
	if (!error) {
		ring->capacity = capacity;
		ring->number = folder_next_stream();
		error = folder_work(create_files, ring);
	}
	if (error) {
		folder_warn(error);
		if (ring)
			arena_free(ring, sizeof(*ring));
		return NULL;
	}
	ring->generation = process_generation();
	ring->data = ring_file_data(ring->file);
	ring->mask = RING_INITIAL_SIZE - 1;
	ring->may_grow = capacity > RING_INITIAL_SIZE;
	ring->file->format = TRACE_FORMAT;
	ring->file->capacity = capacity;
	ring->file->size = RING_INITIAL_SIZE;
	ring->file->pid = (uint32_t)getpid();
	store_release(&ring->file->magic, RING_MAGIC);
	return ring;
}

static int extend_file(int folder, void *argument)
{
	const struct ring *ring = argument;
	struct file_name name = name_of(ring, RING_PREFIX);
	struct descriptor file;
	int error = reopen(&file, folder, &name, O_RDWR, &ring->ring_identity);

	if (!error)
		error = file_back_for_mapping(file.fd, mapping_size(ring));
	if (error && file.fd >= 0 && descriptor_still_ours(&file))
		(void)!ftruncate(file.fd, RING_DATA_OFFSET + RING_INITIAL_SIZE);
	descriptor_close(&file);
	return error;
}

int ring_extend_file(struct ring *ring)
{
	return folder_work(extend_file, ring);
}

struct drain_job {
	struct ring *ring;
	char *bounce;
};

static int drain_into_stream(int folder, void *argument)
{
	const struct drain_job *job = argument;
	struct ring *ring = job->ring;
	struct file_name name = name_of(ring, STREAM_PREFIX);
	struct descriptor stream;
	int error = reopen(&stream, folder, &name, O_WRONLY, &ring->stream_identity);

	if (!error)
		error = ring_file_drain(ring->file, ring->capacity, stream.fd, job->bounce);
	/* Half a packet would make the stream unreadable. A recorder may yet complete it. */
	if ((error == -ENOSPC || error == -EDQUOT) && !folder_has_recorder() &&
	    descriptor_still_ours(&stream))
		(void)!ftruncate64(
			stream.fd,
			(off64_t)ring_file_packet(ring->file, ring->file->drained)->file_offset);
	descriptor_close(&stream);
	return error;
}

int ring_write_stream(struct ring *ring, char *bounce)
{
	return folder_work(drain_into_stream, &(struct drain_job){ ring, bounce });
}

static int unlink_file(int folder, void *argument)
{
	return (int)sys(SYS_unlinkat, folder, name_of(argument, RING_PREFIX).text, 0);
}

void ring_unlink(struct ring *ring)
{
	store_relaxed(&ring->may_grow, false);
	folder_work(unlink_file, ring);
}

void ring_fill_hole(const struct ring *ring)
{
	sys_fill_hole(ring->file, mapping_size(ring));
}
