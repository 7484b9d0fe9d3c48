/* SPDX-License-Identifier: MIT */
#include "base/arena.h"

#include <string.h>

#include "base/process.h"
#include "base/sys.h"

#ifdef UNDER_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(block, size) ((void)0)
#endif

#define SMALLEST_BLOCK ((size_t)64)
#define CHUNK_SIZE (SMALLEST_BLOCK << (ARENA_CLASSES - 1))

static unsigned int class_of(size_t size)
{
	unsigned int size_class = 0;

	while (SMALLEST_BLOCK << size_class < size)
		size_class++;
	return size_class;
}

static void *carve(size_t size)
{
	struct process_page *page = process_page;

	if (page->arena_left < size) {
		char *chunk = sys_allocate(CHUNK_SIZE);

		if (!chunk)
			return NULL;
		page->arena_next = chunk;
		page->arena_left = CHUNK_SIZE;
	}
	page->arena_left -= size;
	page->arena_next += size;
	return page->arena_next - size;
}

void *arena_allocate(size_t size)
{
	struct shield shield;
	void **block, **free_list;

	if (size > CHUNK_SIZE)
		return NULL;
	process_lock(&shield);
	free_list = &process_page->free_blocks[class_of(size)];
	block = *free_list;
	if (block) {
		ASAN_UNPOISON_MEMORY_REGION(block, max_u64(size, sizeof(*block)));
		*free_list = *block;
	} else {
		block = carve(SMALLEST_BLOCK << class_of(size));
	}
	/* Also for a new block: its first touch must not fault on the event path. */
	if (block)
		memset(block, 0, size);
	process_unlock(&shield);
	return block;
}

void arena_free(void *block, size_t size)
{
	struct shield shield;
	void **free_list;

	process_lock(&shield);
	free_list = &process_page->free_blocks[class_of(size)];
	*(void **)block = *free_list;
	*free_list = block;
	ASAN_POISON_MEMORY_REGION(block, SMALLEST_BLOCK << class_of(size));
	process_unlock(&shield);
}
