/* SPDX-License-Identifier: MIT */
/* The PMUs that the kernel describes in sysfs, and its tracepoints. Nothing here calls malloc. */
#ifndef KERNEL_PMU_H
#define KERNEL_PMU_H

#include "base/suggest.h"
#include "kernel/event_code.h"

#define CORE_TYPES_MAX 4

/* Tests point these at prepared trees. */
extern const char *pmu_sysfs_root;
extern const char *pmu_tracefs_root;

/* Calls visit with each PMU's name, or with each event alias of one PMU. */
void pmu_for_each(void (*visit)(const char *name, void *argument), void *argument);
void pmu_for_each_alias(const char *pmu, void (*visit)(const char *name, void *argument),
			void *argument);

/* On a hybrid CPU, the PMU type of each kind of core. Otherwise it returns 0. */
unsigned int pmu_core_types(uint32_t types[CORE_TYPES_MAX]);
/* Whether events of this type take the CPU's counter registers. */
bool pmu_is_core(uint32_t type);
bool pmu_exists(const char *pmu);

/*
 * Encodes pmu/terms/. Returns -ENODEV if this machine has no such PMU; for a bad term, -EINVAL
 * and a line in problems.
 */
int pmu_encode(const char *pmu, const char *terms, struct event_code *code, struct text *problems);

/* -ENOENT if there is no such tracepoint; -EACCES if tracefs cannot be read. */
int pmu_encode_tracepoint(const char *system, const char *name, struct event_code *code);

#endif
