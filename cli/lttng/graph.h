/* SPDX-License-Identifier: MIT */
/* Runs libbabeltrace2's CTF reader. */
#ifndef LTTNG_GRAPH_H
#define LTTNG_GRAPH_H

#include <babeltrace2/babeltrace.h>
#include <glib.h>

#include "base/compiler.h"

/* Of arrays of paths: the folders that are parts of one trace, such as rotated chunks. */
GPtrArray *graph_group(const GPtrArray *folders);

/* Calls take for each message of one trace, in time order. Returns NULL, or an error to free. */
char *graph_run(const GPtrArray *folders, void (*take)(const bt_message *message, void *argument),
		void *argument);

#endif
