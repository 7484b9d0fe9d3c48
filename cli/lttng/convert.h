/* SPDX-License-Identifier: MIT */
/* Turns the events of LTTng's traces into ours, thread by thread. */
#ifndef LTTNG_CONVERT_H
#define LTTNG_CONVERT_H

#include "lttng/sorter.h"

/* folders are paths, each with a metadata file. Trouble goes to the profile's problems. */
void convert_traces(struct sorter *sorter, const GPtrArray *folders);

#endif
