/* SPDX-License-Identifier: MIT */
/*
 * The core library's own memcpy and memset. In a program built with ThreadSanitizer, the usual
 * ones are watched while our locks are not, and it would report our rings as the program's races.
 */
#include "base/compiler.h"

#if !defined(UNDER_TSAN) && !defined(UNDER_ASAN)

/* libc's own, under names that the compiler does not turn back into the usual ones. */
void *checked_copy(void *to, const void *from, size_t size, size_t room) __asm__("__memcpy_chk");
void *checked_set(void *to, int byte, size_t size, size_t room) __asm__("__memset_chk");

void *unwatched_copy(void *to, const void *from, size_t size) __asm__("memcpy");
void *unwatched_copy(void *to, const void *from, size_t size)
{
	return checked_copy(to, from, size, size);
}

void *unwatched_set(void *to, int byte, size_t size) __asm__("memset");
void *unwatched_set(void *to, int byte, size_t size)
{
	return checked_set(to, byte, size, size);
}

#endif
