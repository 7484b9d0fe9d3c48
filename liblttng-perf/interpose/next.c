/* SPDX-License-Identifier: MIT */
#include "interpose/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>

THREAD_LOCAL bool next_resolving;

void *next_resolve(void **cache, const char *symbol)
{
	bool outer = next_resolving;
	int saved_errno = errno;
	void *(*look_up)(void *, const char *) = NULL, *next;

	next_resolving = true;
	/* Somebody's wrapper of dlsym() has called us back, by allocating. glibc's own does not. */
	if (outer)
		look_up = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
	next = (look_up ? look_up : dlsym)(RTLD_NEXT, symbol);
#ifdef __x86_64__
	/* Before 2.36, glibc answers with the oldest version: another type, for pthread_cond_*. */
	if (next && __builtin_strncmp(symbol, "pthread_cond_", 13) == 0 &&
	    next == dlvsym(RTLD_NEXT, symbol, "GLIBC_2.2.5"))
		next = dlvsym(RTLD_NEXT, symbol, "GLIBC_2.3.2");
#endif
	/*
	 * Behind libc, only our own libraries call us, and they get what the program would.
	 * Opening libc by name would allocate what LeakSanitizer takes for a leak.
	 */
	if (!next && !dlsym(RTLD_NEXT, "gnu_get_libc_version"))
		next = dlsym(dlopen(NULL, RTLD_NOW), symbol);
	/* A success hides our failure from the program; dlerror() would call our wrappers. */
	if (!next)
		(void)!dlsym(RTLD_DEFAULT, "dlsym");
	next_resolving = outer;
	store_relaxed(cache, next);
	errno = saved_errno;
	return next;
}

bool next_is_libcs(void *next)
{
	struct dl_find_object its, libcs;

	return !_dl_find_object(next, &its) &&
	       !_dl_find_object((void *)gnu_get_libc_version(), &libcs) &&
	       its.dlfo_link_map == libcs.dlfo_link_map;
}
