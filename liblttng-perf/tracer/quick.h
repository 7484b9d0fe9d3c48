/* SPDX-License-Identifier: MIT */
/* Works out, ahead of time, all that the quick path in emit.h needs. */
#ifndef TRACER_QUICK_H
#define TRACER_QUICK_H

#include "tracer/write.h"

void quick_path_prepare(struct traced_thread *thread);
/* Lets the next events take the quick path, unless something else is pending. */
void quick_path_allow(const struct writer *writer);

#endif
