/* SPDX-License-Identifier: MIT */
/* What to ask perf_event_open for, without the kernel's header, which clashes with libpfm4's. */
#ifndef KERNEL_EVENT_CODE_H
#define KERNEL_EVENT_CODE_H

#include "base/compiler.h"

struct event_code {
	uint32_t type;
	uint64_t config[3];
	bool exclude_user;
	bool exclude_kernel;
	bool exclude_hypervisor;
	bool pinned;
	bool on_core_pmu; /* competes for the CPU's counter registers */
	uint32_t core_type; /* on a hybrid CPU, the PMU of the cores on which it counts; or 0 */
};

/* Makes a generic event count on one kind of core of a hybrid CPU. */
INLINE struct event_code event_code_on(struct event_code generic, uint32_t core_type)
{
	generic.config[0] |= (uint64_t)core_type << 32;
	generic.core_type = core_type;
	return generic;
}

#endif
