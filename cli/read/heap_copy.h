/* SPDX-License-Identifier: MIT */
/* A copy of a summary's or of branches' file, in which no link is trusted. */
#ifndef READ_HEAP_COPY_H
#define READ_HEAP_COPY_H

#include "replay/mapped.h"
#include "store/summary.h"

struct heap_copy {
	char *bytes;
	size_t size;
	bool running, damaged;
};

/* Returns its header, or NULL if it has none yet or not a right one. */
const void *heap_copy_open(struct heap_copy *copy, int folder, const char *prefix, guint number,
			   uint32_t magic, size_t header_size);

/* NULL for 0, and for a link that does not fit. */
const void *heap_copy_at(struct heap_copy *copy, uint64_t link, size_t size);

/* The next link of a list, whose links only go down. */
uint32_t heap_copy_next(struct heap_copy *copy, uint32_t link);

bool heap_copy_object(struct heap_copy *copy, uint32_t link, struct profile *profile,
		      struct mapped_object *object);

/* Of struct mapped_object, newest first. */
GArray *heap_copy_objects(struct heap_copy *copy, uint32_t list, struct profile *profile);

void heap_copy_close(struct heap_copy *copy, struct profile *profile, const char *path,
		     const char *prefix, guint number);

#endif
