/* SPDX-License-Identifier: MIT */
/*
 * A program with a tracepoint that carries counters:
 *
 *   cc -I. provider-user.c provider.c $(pkg-config --cflags --libs lttng-perf)
 *
 * Or with -DLTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE, and the provider's library as the argument.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"

int main(int argc, char **argv)
{
	const size_t pages = 100, page = (size_t)getpagesize();

	if (argc > 1 && !dlopen(argv[1], RTLD_NOW)) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	for (int request = 0; request < 5; request++) {
		volatile char *memory = (char *)mmap(NULL, pages * page, PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		lttng_ust_tracepoint(shop, step, request, "begin");
		for (size_t i = 0; i < pages; i++)
			memory[i * page] = 1;
		usleep(1000);
		lttng_ust_tracepoint(shop, step, request, "end");
	}
	return 0;
}
