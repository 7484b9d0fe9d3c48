/* SPDX-License-Identifier: MIT */
/* Sampling without `record`: a helper process does it, so the program gets no thread or signal. */
#ifndef TRACER_SAMPLING_H
#define TRACER_SAMPLING_H

#include "base/compiler.h"

/* At start-up, under a shield. It does nothing if an ancestor has seen to it. */
void sampling_start(void);

/* At the exit of the process that started it: lets the helper write what it has. */
void sampling_finish(void);

#endif
