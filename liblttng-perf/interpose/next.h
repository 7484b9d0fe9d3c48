/* SPDX-License-Identifier: MIT */
/*
 * Finds the definition that a wrapper stands in front of.
 *
 * The files of this folder go into both libraries. When only the add-on is preloaded, the loader
 * puts the core after libc, where its wrappers would never be called.
 */
#ifndef INTERPOSE_NEXT_H
#define INTERPOSE_NEXT_H

#include "base/compiler.h"

/* Gives a wrapper its symbol without clashing with libc's own declaration. */
#define WRAPPER(result, symbol, parameters)                        \
	result wrap_##symbol parameters __asm__(#symbol) EXPORTED; \
	result wrap_##symbol parameters

/* Set while the caller is inside dlsym(). */
extern THREAD_LOCAL bool next_resolving;

void *next_resolve(void **cache, const char *symbol);

/*
 * Constructors fill the caches, since dlsym() is not for signal handlers. Earlier calls fill their
 * own.
 */
INLINE void *next_symbol(void **cache, const char *symbol)
{
	void *next = load_relaxed(cache);

	return likely(next) ? next : next_resolve(cache, symbol);
}

/* Portability libraries define the names of C11's threads too, with other values for results. */
bool next_is_libcs(void *next);

void resolve_life_symbols(void);

#endif
