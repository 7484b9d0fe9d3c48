/* SPDX-License-Identifier: MIT */
#include "replay/spool.h"

#include <errno.h>
#include <unistd.h>

#include "store/backing.h"

#define CHUNK_SIZE (16 * KIB)
#define PADDED(size) (((size) + 3) & ~(size_t)3)

struct chunk {
	uint64_t offset, size;
};

static void open_file(struct spool *spool)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "lttng-perf-XXXXXX", NULL);

	spool->fd = g_mkstemp(path);
	if (spool->fd < 0)
		spool->error = errno;
	else
		unlink(path);
}

static void store_tail(struct spool *spool, struct spool_queue *queue)
{
	struct chunk chunk = { spool->size, queue->tail->len };

	if (!spool->fd)
		open_file(spool);
	errno = ENOSPC;
	if (!spool->error && write(spool->fd, queue->tail->data, chunk.size) != (ssize_t)chunk.size)
		spool->error = errno;
	if (spool->error)
		return;
	spool->size += chunk.size;
	g_array_append_val(queue->chunks, chunk);
	g_byte_array_set_size(queue->tail, 0);
}

void spool_append(struct spool *spool, struct spool_queue *queue, const void *first,
		  size_t first_size, const void *second, size_t second_size)
{
	uint32_t size = (uint32_t)(first_size + second_size);
	guint start;
	char *out;

	if (spool->error)
		return;
	if (!queue->tail)
		*queue = (struct spool_queue){ g_byte_array_new(),
					       g_array_new(false, false, sizeof(struct chunk)) };
	start = queue->tail->len;
	g_byte_array_set_size(queue->tail, (guint)(start + sizeof(size) + PADDED(size)));
	out = mempcpy(queue->tail->data + start, &size, sizeof(size));
	out = mempcpy(out, first, first_size);
	if (second_size)
		out = mempcpy(out, second, second_size);
	memset(out, 0, PADDED(size) - size);
	if (queue->tail->len >= CHUNK_SIZE)
		store_tail(spool, queue);
}

static bool load_next(struct spool_cursor *cursor)
{
	const struct spool_queue *queue = cursor->queue;
	const struct chunk *chunk;

	if (!queue || !queue->tail || cursor->chunk > queue->chunks->len)
		return false;
	chunk = cursor->chunk++ < queue->chunks->len
			? &g_array_index(queue->chunks, struct chunk, cursor->chunk - 1)
			: NULL;
	g_free(cursor->buffer);
	cursor->offset = 0;
	cursor->size = chunk ? chunk->size : queue->tail->len;
	cursor->buffer = g_malloc0(cursor->size + 8);
	if (chunk)
		cursor->size =
			read_at(cursor->spool->fd, cursor->buffer, chunk->size, chunk->offset);
	else
		memcpy(cursor->buffer, queue->tail->data, cursor->size);
	return cursor->size && (!chunk || cursor->size == chunk->size);
}

const void *spool_next(struct spool_cursor *cursor, size_t *size)
{
	const char *record;
	uint32_t stored;

	if (cursor->offset >= cursor->size && !load_next(cursor))
		return NULL;
	record = cursor->buffer + cursor->offset;
	memcpy(&stored, record, sizeof(stored));
	cursor->offset += sizeof(stored) + PADDED(stored);
	*size = stored;
	return record + sizeof(stored);
}

void spool_cursor_clear(struct spool_cursor *cursor)
{
	g_clear_pointer(&cursor->buffer, g_free);
}

void spool_queue_clear(struct spool_queue *queue)
{
	g_clear_pointer(&queue->tail, g_byte_array_unref);
	g_clear_pointer(&queue->chunks, g_array_unref);
}

char *spool_close(struct spool *spool)
{
	if (spool->fd > 0)
		close(spool->fd);
	return spool->error
		       ? g_strdup_printf("the rest of the trace is left out: cannot sort it in "
					 "%s: %s; set TMPDIR to a folder with room",
					 g_get_tmp_dir(), g_strerror(spool->error))
		       : NULL;
}
