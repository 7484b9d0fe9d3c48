/* SPDX-License-Identifier: MIT */
/*
 * An allocator whose free() calls libc under its lock, as Chromium's does. A failed dlsym() leaves
 * a message for the next one to free, so a wrapper that looked its symbol up then would deadlock.
 */
#include <dlfcn.h>

#include "scenario.h"

static _Alignas(16) char heap[1 << 20];
static size_t used;
static volatile bool locked;

void *malloc(size_t size)
{
	used += (size + 15) / 16 * 16;
	CHECK(used <= sizeof(heap));
	return heap + used - (size + 15) / 16 * 16;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

/* It may copy too much, which is all within the heap. */
void *realloc(void *block, size_t size)
{
	return memmove(malloc(size), block ? block : heap, size);
}

void free(void *block)
{
	if (!block)
		return;
	CHECK(!locked);
	locked = true;
	madvise(NULL, 0, MADV_NORMAL);
	locked = false;
}

#ifdef WITH_PENDING_ERROR
__attribute__((constructor)) static void early(void)
{
	void (*volatile any_free)(void *) = free;

	CHECK(!dlsym(RTLD_DEFAULT, "no such symbol"));
	any_free(heap);
	CHECK(dlerror());
}
#endif
