/* SPDX-License-Identifier: MIT */
/* A child of vfork() runs on its parent's memory, and must stay out of the parent's ring. */
#ifndef TRACER_SHARING_H
#define TRACER_SHARING_H

enum memory_sharing {
	NOT_SHARED,
	SHARED_AS_HOST,
	SHARED_AS_GUEST
};

enum memory_sharing thread_memory_sharing(void);

#endif
