/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_MODE=lttng: joins the core's events to LTTng-UST when the library is loaded. */
#include <dlfcn.h>
#include <errno.h>
#include <lttng/urcu/urcu-ust.h>
#include <lttng/ust-fork.h>
#include <lttng/ust-thread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tracer/private.h"
#include "ust/probe.h"
#include "ust/tracepoints.h"

/* At start-up, LTTng's sockets are among these. */
#define DESCRIPTORS_SEARCHED 1024

const bool lttng_perf_add_on_ust = true;

/* LTTng's constructor waits until it has registered with every daemon that there is. */
static bool may_have_daemon(void)
{
	if (getenv("LTTNG_UST_REGISTER_TIMEOUT"))
		return true;
	for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++) {
		struct sockaddr_un peer = { 0 };
		socklen_t size = sizeof(peer) - 1;

		if (!getpeername(fd, (struct sockaddr *)&peer, &size) &&
		    peer.sun_family == AF_UNIX && strstr(peer.sun_path, "lttng-ust-sock"))
			return true;
	}
	return false;
}

__attribute__((constructor)) static void join_lttng(void)
{
	static struct event_sink sink = { tracepoints_wanted, tracepoints_write, probe_mark_gap,
					  lttng_ust_init_thread };
	static const struct fork_protocol protocol = { lttng_ust_before_fork,
						       lttng_ust_after_fork_parent,
						       lttng_ust_after_fork_child,
						       lttng_ust_urcu_before_fork,
						       lttng_ust_urcu_after_fork_parent,
						       lttng_ust_urcu_after_fork_child };
	const struct sink_counters *counters = lttng_perf_private_sink_counters();
	int saved_errno = errno;

	if (!counters)
		return;
	/* Doing its work a second time would deadlock. */
	if (!dlopen("liblttng-ust-fork.so.1", RTLD_NOW | RTLD_NOLOAD)) {
		dlerror();
		sink.fork = &protocol;
	}
	if (!tracepoints_register(counters))
		lttng_perf_private_warn("nothing is traced: lttng-ust refuses our tracepoints; "
					"build liblttng-perf against the lttng-ust in use");
	else if (!may_have_daemon())
		lttng_perf_private_warn("no LTTng session daemon is running, so nothing is traced "
					"until one is; start it with 'lttng create'");
	lttng_perf_private_set_sink(&sink);
	errno = saved_errno;
}

/* This runs just before liblttng-ust's destructor, after which no event is recorded. */
__attribute__((destructor)) static void leave_lttng(void)
{
	lttng_perf_private_set_sink(NULL);
}
