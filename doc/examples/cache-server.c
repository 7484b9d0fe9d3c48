/* SPDX-License-Identifier: MIT */
/*
 * A key-value server on a socket pair, with a tail-latency problem: see doc/tutorial.md.
 * It serves 20,000 requests from two clients. Build it with -DFIXED for the cure.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <lttng-perf/lttng-perf.h>

#define KEYS 65536
#define REQUESTS 10000

struct request {
	uint32_t id, key;
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t table[KEYS];
static int clients_left = 2;

static uint64_t update(uint32_t key)
{
	uint64_t value;

	pthread_mutex_lock(&table_lock);
	value = ++table[key];
	pthread_mutex_unlock(&table_lock);
	return value;
}

static uint64_t sign(uint64_t value)
{
	for (int round = 0; round < 10000; round++)
		value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	return value;
}

static void *serve(void *connection)
{
	int socket = *(int *)connection;
	struct request request;

	while (read(socket, &request, sizeof(request)) == sizeof(request)) {
		uint64_t answer;

		lttng_perf_region_begin("request");
		lttng_perf_region_tag(request.id);
		answer = sign(update(request.key));
		lttng_perf_region_end("request");
		if (write(socket, &answer, sizeof(answer)) < 0)
			break;
	}
	return NULL;
}

/* Stands for a slow disk. */
static void write_out(const uint64_t *values)
{
	(void)values;
	usleep(5000);
}

static void *save_regularly(void *unused)
{
	while (__atomic_load_n(&clients_left, __ATOMIC_RELAXED)) {
		usleep(5000);
		pthread_mutex_lock(&table_lock);
#ifdef FIXED
		static uint64_t copy[KEYS];

		memcpy(copy, table, sizeof(copy));
		pthread_mutex_unlock(&table_lock);
		write_out(copy);
#else
		write_out(table);
		pthread_mutex_unlock(&table_lock);
#endif
	}
	return unused;
}

static void *ask(void *first_id)
{
	struct request request = { *(uint32_t *)first_id, 0 };
	pthread_t server;
	uint64_t answer;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
	    pthread_create(&server, NULL, serve, &ends[1]))
		abort();
	pthread_setname_np(server, "server");
	for (int i = 0; i < REQUESTS; i++, request.id++) {
		request.key = request.id * 40503 % KEYS;
		if (write(ends[0], &request, sizeof(request)) < 0 ||
		    read(ends[0], &answer, sizeof(answer)) < 0)
			abort();
	}
	close(ends[0]);
	pthread_join(server, NULL);
	__atomic_sub_fetch(&clients_left, 1, __ATOMIC_RELAXED);
	return NULL;
}

int main(void)
{
	uint32_t first_ids[] = { 0, REQUESTS };
	pthread_t saver, client;

	if (pthread_create(&saver, NULL, save_regularly, NULL) ||
	    pthread_create(&client, NULL, ask, &first_ids[0]))
		return 1;
	pthread_setname_np(saver, "saver");
	ask(&first_ids[1]);
	pthread_join(client, NULL);
	pthread_join(saver, NULL);
	return 0;
}
