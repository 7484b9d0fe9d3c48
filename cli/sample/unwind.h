/* SPDX-License-Identifier: MIT */
/* Call stacks from a sample's registers and copy of the stack, by elfutils. */
#ifndef SAMPLE_UNWIND_H
#define SAMPLE_UNWIND_H

#include "sample/tasks.h"

#define UNWIND_STACK_SIZE (16 * 1024)

/* As bits of sample_regs_user. 0 where we do not know the architecture's. */
#if defined(__x86_64__)
#define UNWIND_REGISTERS 0xff01ffULL
#elif defined(__aarch64__)
#define UNWIND_REGISTERS 0x1ffffffffULL
#else
#define UNWIND_REGISTERS 0ULL
#endif

/* Appends addresses, innermost first. Those of callers are within their call instructions. */
void unwind_sample(struct tasks *tasks, const struct kernel_record *record, GArray *addresses);

#endif
