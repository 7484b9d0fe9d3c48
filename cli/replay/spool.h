/* SPDX-License-Identifier: MIT */
/* Queues of records in one temporary file, to sort a trace by thread in little memory. */
#ifndef REPLAY_SPOOL_H
#define REPLAY_SPOOL_H

#include <glib.h>

#include "base/compiler.h"

struct spool {
	int fd; /* 0 until it is needed */
	uint64_t size;
	int error; /* a positive errno, after which records are dropped */
};

/* Zeroed memory is an empty one. */
struct spool_queue {
	GByteArray *tail;
	GArray *chunks;
};

struct spool_cursor {
	const struct spool *spool;
	const struct spool_queue *queue;
	guint chunk;
	char *buffer;
	size_t offset, size;
};

/* The record is the two parts, joined. */
void spool_append(struct spool *spool, struct spool_queue *queue, const void *first,
		  size_t first_size, const void *second, size_t second_size);

/* NULL at the end. A record is aligned to 4 bytes, and has 8 readable bytes past its end. */
const void *spool_next(struct spool_cursor *cursor, size_t *size);

void spool_cursor_clear(struct spool_cursor *cursor);
void spool_queue_clear(struct spool_queue *queue);

/* Returns NULL, or what went wrong, for g_free(). */
char *spool_close(struct spool *spool);

#endif
