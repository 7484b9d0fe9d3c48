/* SPDX-License-Identifier: MIT */
/* A shared library whose inner function is named by -DINNER. */
#include <unistd.h>

#ifndef INNER
#define INNER plugin_inner
#endif

void plugin_run(void);

static __attribute__((noinline)) void INNER(void)
{
	usleep(100); /* the plugin's call site */
	__asm__ volatile("");
}

void plugin_run(void)
{
	INNER();
}
