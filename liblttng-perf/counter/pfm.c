/* SPDX-License-Identifier: MIT */
#include "counter/pfm.h"

#include <errno.h>

#include "config.h"
#include "kernel/pmu.h"

#ifdef HAVE_PERFMON_PFMLIB_PERF_EVENT_H
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

static __typeof__(pfm_get_os_event_encoding) *get_encoding;

static void load(void)
{
	void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
	__typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;

	if (initialize && initialize() == PFM_SUCCESS)
		get_encoding = dlsym(library, "pfm_get_os_event_encoding");
	else
		dlerror(); /* so that the program does not find our failure there */
}

int pfm_encode(const char *name, struct event_code *code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct perf_event_attr attributes = { .size = sizeof(attributes) };
	pfm_perf_encode_arg_t request = { .attr = &attributes, .size = sizeof(request) };

	pthread_once(&once, load);
	if (!get_encoding)
		return -ELIBACC;
	if (get_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT, &request) !=
	    PFM_SUCCESS)
		return -ENOENT;
	*code = (struct event_code){
		.type = attributes.type,
		.config = { attributes.config, attributes.config1, attributes.config2 },
		.exclude_user = attributes.exclude_user,
		.exclude_kernel = attributes.exclude_kernel,
		.exclude_hypervisor = attributes.exclude_hv,
		.on_core_pmu = pmu_is_core(attributes.type),
	};
	return 0;
}

#else
int pfm_encode(const char *name, struct event_code *code)
{
	(void)name;
	(void)code;
	return -ELIBACC;
}
#endif
