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

static int reopen(struct descriptor *file, int folder, const char *name, int flags,
		  const struct file_identity *identity)
{
	int error = descriptor_open(file, folder, name, flags);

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

struct file_job {
	struct mapped_file *file;
	size_t size, limit;
	void **address;
};

static int create_mapped(int folder, void *argument)
{
	const struct file_job *job = argument;
	struct descriptor file;
	int error = descriptor_open(&file, folder, job->file->name, O_RDWR | O_CREAT | O_EXCL);

	job->file->identity = file.identity;
	/* The lock lasts as long as the mapping, and tells readers that the writer lives. */
	if (!error && (error = (int)sys(SYS_flock, file.fd, LOCK_EX | LOCK_NB)) != -EBADF)
		error = file_back_for_mapping(file.fd, job->size);
	if (!error)
		error = sys_map(job->address, job->limit, PROT_READ | PROT_WRITE, MAP_SHARED,
				file.fd);
	descriptor_close(&file);
	if (error)
		sys(SYS_unlinkat, folder, job->file->name, 0);
	else
		sys(SYS_madvise, *job->address, job->limit, MADV_DONTFORK);
	return error;
}

static void set_name(struct mapped_file *file, const char *prefix, unsigned int number)
{
	struct text text = TEXT_IN(file->name);

	text_printf(&text, "%s%u", prefix, number);
}

int mapped_file_create(struct mapped_file *file, const char *prefix, unsigned int number,
		       size_t size, size_t limit, void **address)
{
	set_name(file, prefix, number);
	return folder_work(create_mapped, &(struct file_job){ file, size, limit, address });
}

static int create_files(int folder, void *argument)
{
	struct ring *ring = argument;
	struct file_name stream = name_of(ring, STREAM_PREFIX);
	struct descriptor file;
	void *address = NULL;
	int error = descriptor_open(&file, folder, stream.text, O_WRONLY | O_CREAT | O_EXCL);

	ring->stream_identity = file.identity;
	descriptor_close(&file);
	set_name(&ring->backing, RING_PREFIX, ring->number);
	if (!error)
		error = create_mapped(folder,
				      &(struct file_job){ &ring->backing,
							  RING_DATA_OFFSET + RING_INITIAL_SIZE,
							  mapping_size(ring), &address });
	if (error)
		sys(SYS_unlinkat, folder, stream.text, 0);
	ring->file = address;
	return error;
}

static void begin(struct ring *ring, uint64_t size)
{
	ring->generation = process_generation();
	ring->data = ring_file_data(ring->file);
	ring->mask = size - 1;
	ring->may_grow = ring->capacity > size;
	ring->file->format = TRACE_FORMAT;
	ring->file->capacity = ring->capacity;
	ring->file->size = size;
	ring->file->pid = (uint32_t)getpid();
	/* What is never written out is not charged to the size cap. */
	if (ring->is_queue || ring->file->overwrites)
		ring->paid_until = UINT64_MAX / 2;
	store_release(&ring->file->magic, RING_MAGIC);
}

bool ring_make_queue(struct ring *ring, uint64_t size)
{
	ring->capacity = size;
	ring->is_queue = true;
	/* A decoder reads a few bytes past the last record. */
	ring->file = sys_allocate(mapping_size(ring) + 8);
	if (ring->file)
		begin(ring, size);
	return ring->file;
}

struct ring *ring_create(uint64_t capacity, bool overwrites)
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
	ring->file->overwrites = overwrites;
	begin(ring, RING_INITIAL_SIZE);
	return ring;
}

static int extend_file(int folder, void *argument)
{
	const struct file_job *job = argument;
	struct descriptor file;
	int error = reopen(&file, folder, job->file->name, O_RDWR, &job->file->identity);

	if (!error)
		error = file_back_for_mapping(file.fd, job->limit);
	if (error && file.fd >= 0 && descriptor_still_ours(&file))
		(void)!ftruncate(file.fd, (off_t)job->size);
	descriptor_close(&file);
	return error;
}

int mapped_file_extend(const struct mapped_file *file, size_t old_size, size_t size)
{
	return folder_work(extend_file,
			   &(struct file_job){ (struct mapped_file *)file, old_size, size });
}

int ring_extend_file(struct ring *ring)
{
	return mapped_file_extend(&ring->backing, RING_DATA_OFFSET + RING_INITIAL_SIZE,
				  mapping_size(ring));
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
	int error = reopen(&stream, folder, name.text, O_WRONLY, &ring->stream_identity);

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
