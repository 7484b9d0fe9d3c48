/* SPDX-License-Identifier: MIT */
/* The allocator's main calls. Looking them up may itself allocate, which a static pool serves. */
#include <errno.h>
#include <string.h>

#include "libc/wrap.h"

#define POOL_ALIGNMENT 16

static _Alignas(POOL_ALIGNMENT) char pool[16 * KIB];
static size_t pool_used;

/* Never reused, so always zero. Each block has its size before it. */
static void *pool_allocate(size_t size)
{
	size_t taken = (size + 2 * (size_t)POOL_ALIGNMENT - 1) & ~(size_t)(POOL_ALIGNMENT - 1);
	size_t end = size < sizeof(pool) ? add_relaxed(&pool_used, taken) : SIZE_MAX;

	if (end > sizeof(pool)) {
		errno = ENOMEM;
		return NULL;
	}
	memcpy(pool + end - taken, &size, sizeof(size));
	return pool + end - taken + POOL_ALIGNMENT;
}

static bool in_pool(const void *block)
{
	return (uintptr_t)block - (uintptr_t)pool < sizeof(pool);
}

#define BEING_LOOKED_UP(symbol) \
	unlikely(!load_relaxed(&next_symbols[SYMBOL_##symbol]) && next_resolving)

WRAPPER(void *, malloc, (size_t size))
{
	if (BEING_LOOKED_UP(malloc))
		return pool_allocate(size);
	RETURN_TRACED(malloc, NEXT(malloc)(size));
}

WRAPPER(void *, calloc, (size_t count, size_t size))
{
	size_t total;

	if (BEING_LOOKED_UP(calloc))
		return pool_allocate(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX
										 : total);
	RETURN_TRACED(calloc, NEXT(calloc)(count, size));
}

static NOINLINE void *move_from_pool(const char *block, size_t size)
{
	void *moved = wrap_malloc(size);
	size_t old_size;

	memcpy(&old_size, block - POOL_ALIGNMENT, sizeof(old_size));
	return moved ? memcpy(moved, block, min_u64(size, old_size)) : NULL;
}

WRAPPER(void *, realloc, (void *block, size_t size))
{
	if (unlikely(in_pool(block)))
		return move_from_pool(block, size);
	if (!block && BEING_LOOKED_UP(realloc))
		return pool_allocate(size);
	RETURN_TRACED(realloc, NEXT(realloc)(block, size));
}

WRAPPER(void, free, (void *block))
{
	if (unlikely(in_pool(block)) || BEING_LOOKED_UP(free))
		return;
	RUN_TRACED(free, NEXT(free)(block));
}
