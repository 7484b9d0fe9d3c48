/* SPDX-License-Identifier: MIT */
/*
 * A library that is as awkward a neighbour as can be: an allocator that locks and maps, reads
 * counters from inside malloc, and emits events outside our lifetime; with a dlsym that allocates.
 */
#include <dlfcn.h>

#include "scenario.h"

#define HEAP_SIZE ((size_t)1 << 30)
#define HEADER 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *heap, *next;
static struct lttng_perf_context *context;

void *memalign(size_t alignment, size_t size);

void *memalign(size_t alignment, size_t size)
{
	uint64_t faults;
	char *block;

	/* If the library allocated in here, we would deadlock. */
	pthread_mutex_lock(&lock);
	if (context)
		CHECK(!lttng_perf_context_read(context, &faults));
	if (!heap)
		heap = next = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	block = next + HEADER;
	block += -(uintptr_t)block % alignment;
	next = block + size;
	memcpy(block - sizeof(size), &size, sizeof(size));
	pthread_mutex_unlock(&lock);
	return block;
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
	return memalign(16, count * size);
}

void free(void *block)
{
	CHECK(!block || (size_t)((char *)block - heap) < HEAP_SIZE);
}

void *realloc(void *block, size_t size)
{
	char *moved = memalign(16, size);
	size_t old = 0;

	if (block) {
		memcpy(&old, (char *)block - sizeof(old), sizeof(old));
		memcpy(moved, block, old < size ? old : size);
	}
	return moved;
}

/* Called through pointers, so that the compiler neither drops the calls nor binds them to ours. */
static void *(*volatile any_calloc)(size_t, size_t) = calloc;
static void *(*volatile any_realloc)(void *, size_t) = realloc;
static void (*volatile any_free)(void *) = free;

/* Ends in a tail call, so that RTLD_NEXT still means next after our caller. */
void *dlsym(void *handle, const char *symbol)
{
	void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

	any_free(any_realloc(any_calloc(1, 32), 64));
	return real(handle, symbol);
}

__attribute__((constructor)) static void early(void)
{
	struct lttng_perf_context *created;

	any_free(any_calloc(1, 1));
	regions("in-constructor", 3);
	usleep(1);
	CHECK(!lttng_perf_context_create("page-faults", &created));
	context = created;
}

__attribute__((destructor)) static void late(void)
{
	regions("in-destructor", 3);
	usleep(1);
}
