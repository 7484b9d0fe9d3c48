/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_MODE=flight: snapshots that the program itself takes. */
#ifndef TRACER_FLIGHT_H
#define TRACER_FLIGHT_H

#include "base/compiler.h"

/* Returns 0 or a negative errno. It is safe in signal handlers. */
int flight_snapshot(void);

#endif
