/* SPDX-License-Identifier: MIT */
/* The hardware's records of branches: the kernel's branch stacks, or Intel's branch trace store. */
#ifndef KERNEL_BRANCH_SOURCE_H
#define KERNEL_BRANCH_SOURCE_H

#include "base/settings.h"
#include "kernel/event.h"

enum branch_facility {
	FACILITY_STACKS,
	FACILITY_TRACE_STORE,
	FACILITY_COUNT
};

extern const char *const branch_facility_names[FACILITY_COUNT];

/* core_type is as in an event_code. */
struct perf_event_attr branch_attributes(enum branch_facility facility, uint32_t core_type);

/* The first that traces known branches rightly; or a negative errno for branch_trouble(). */
int branch_facility_find(void);
const char *branch_trouble(int error);

/* Turns auto into hardware or software; and failing hardware into off, with a problem. */
void branch_method_settle(enum branch_method *method, struct text *problems);

#endif
