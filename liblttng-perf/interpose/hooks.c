/* SPDX-License-Identifier: MIT */
/* Functions that compilers and their runtimes look for. */
#include "interpose/next.h"
#include "tracer/private.h"

WRAPPER(void, __cyg_profile_func_enter, (void *function, void *call_site))
{
	if (unlikely(kind_is_traced(KIND_FUNCTION)))
		lttng_perf_private_function_entry(function, call_site);
}

WRAPPER(void, __cyg_profile_func_exit, (void *function, void *call_site))
{
	(void)call_site;
	if (unlikely(kind_is_traced(KIND_FUNCTION)))
		lttng_perf_private_function_exit(function);
}

#ifndef UNDER_ASAN
/* AddressSanitizer stops a program unless it is loaded first. It works behind our wrappers. */
WRAPPER(const char *, __asan_default_options, (void))
{
	return "verify_asan_link_order=0";
}
#endif
