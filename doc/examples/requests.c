/* SPDX-License-Identifier: MIT */
/*
 * Two workers serve requests that compute, touch fresh memory and wait for a lock.
 *
 *   cc -g -finstrument-functions requests.c $(pkg-config --cflags --libs lttng-perf) -o requests
 *   lttng-perf record -- ./requests
 */
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <lttng-perf/lttng-perf.h>

#define REQUESTS 50
#define REPLY_SIZE ((size_t)1 << 20)

static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;

static uint64_t hash(uint64_t value)
{
	for (int round = 0; round < 300000; round++)
		value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return value;
}

static void build_reply(uint64_t seed)
{
	void *reply =
		mmap(NULL, REPLY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (reply == MAP_FAILED)
		return;
	memset(reply, (int)seed, REPLY_SIZE);
	munmap(reply, REPLY_SIZE);
}

static void write_journal(void)
{
	pthread_mutex_lock(&journal);
	usleep(2000);
	pthread_mutex_unlock(&journal);
}

static void *serve(void *unused)
{
	for (uint64_t id = 0; id < REQUESTS; id++) {
		LTTNG_PERF_SCOPE("request");

		lttng_perf_region_tag(id);
		build_reply(hash(id));
		write_journal();
	}
	return unused;
}

int main(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, serve, NULL))
		return 1;
	serve(NULL);
	return pthread_join(other, NULL);
}
