/* SPDX-License-Identifier: MIT */
/* The events behind -finstrument-functions. The hooks themselves are in interpose/hooks.c. */
#include "tracer/emit.h"

void lttng_perf_private_function_entry(void *function, void *call_site)
{
	emit(&(struct event){
		.id = EVENT_FUNCTION_ENTRY,
		{ (uintptr_t)function, (uintptr_t)call_site, frame_tag(THIS_FRAME()) } });
}

void lttng_perf_private_function_exit(void *function)
{
	emit(&(struct event){ .id = EVENT_FUNCTION_EXIT, { (uintptr_t)function } });
}
