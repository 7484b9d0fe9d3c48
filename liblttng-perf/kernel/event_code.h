/* SPDX-License-Identifier: MIT */
/*
 * What to ask perf_event_open for. Apart from event.h, whose kernel header clashes with libpfm4's.
 */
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
};

#endif
