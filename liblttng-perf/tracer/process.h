/* SPDX-License-Identifier: MIT */
/* The start of tracing in a program, and in each of its processes. */
#ifndef TRACER_PROCESS_H
#define TRACER_PROCESS_H

#include "tracer/state.h"

enum tracer_phase {
	TRACER_UNSTARTED,
	TRACER_OFF,
	TRACER_ON
};

extern enum tracer_phase tracer_phase;

INLINE bool tracer_is_on(void)
{
	return load_acquire(&tracer_phase) == TRACER_ON; /* pairs with tracer_start() */
}

/* Reads the settings, the first time. Returns whether the program is traced. */
bool tracer_start(void);
/* For start-up: warns, unless an ancestor with the same settings has. */
void tracer_warn_once_per_run(const char *lines);
/* Under the process lock: gives this process its own folder and lists, if it has none yet. */
void tracer_enter_process(void);

#endif
