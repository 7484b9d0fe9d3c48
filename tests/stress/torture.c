/* SPDX-License-Identifier: MIT */
/*
 * Usage: torture SEED SECONDS
 *
 * Threads start, exit and are cancelled; contexts come and go; the process forks; and a storm of
 * signals traces and reads from its handlers. Prints how many events were written, in all
 * processes.
 */
#include <poll.h>

#include "../integration/programs/scenario.h"

#define WORKERS 6

/* Shared with the children. */
static uint64_t *written;
static struct lttng_perf_context *lasting;
static bool stop;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t workers[WORKERS];
static bool alive[WORKERS];

static void tag(uint64_t value)
{
	lttng_perf_region_begin("tagged");
	lttng_perf_region_tag(value);
	lttng_perf_region_end("tagged");
	__atomic_add_fetch(written, 3, __ATOMIC_RELAXED);
}

static void region(uint32_t length)
{
	static const char name[] =
		"a name of which some end is used, so that records have every size";

	regions(name + length % sizeof(name), 1);
	__atomic_add_fetch(written, 2, __ATOMIC_RELAXED);
}

static void on_storm(int signal)
{
	int saved_errno = errno, result;
	uint64_t values[3];

	tag((uint64_t)signal);
	result = lttng_perf_context_read(lasting, values);
	CHECK(!result || result == -ESRCH);
	region((uint32_t)signal);
	errno = saved_errno;
}

/* A context that the main thread destroys while its readers are exiting. */
struct round {
	struct lttng_perf_context *shared;
	pthread_barrier_t done_reading;
	uint64_t seed;
};

static void read_twice(struct lttng_perf_context *context)
{
	uint64_t before[3], after[3];

	CHECK(!lttng_perf_context_read(context, before) &&
	      !lttng_perf_context_read(context, after));
	for (unsigned int i = 0; i < lttng_perf_context_count(context); i++)
		CHECK(after[i] >= before[i] || before[i] == LTTNG_PERF_UNAVAILABLE);
}

static void use_own_context(void)
{
	struct lttng_perf_context *own;

	CHECK(!lttng_perf_context_create("faults,cs,cpu-clock", &own));
	read_twice(own);
	lttng_perf_context_destroy(own);
}

static void block_storm(void)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *work(void *argument)
{
	struct round *round = argument;
	uint64_t seed = __atomic_add_fetch(&round->seed, 1, __ATOMIC_RELAXED);

	for (uint32_t steps = next_random(&seed) % 20000; steps; steps--) {
		uint32_t choice = next_random(&seed);

		if (choice % 5000 == 0)
			use_own_context();
		else if (choice % 8 == 0)
			read_twice(choice % 16 ? lasting : round->shared);
		else
			region(choice >> 8);
	}
	pthread_barrier_wait(&round->done_reading);
#ifdef __SANITIZE_THREAD__
	/*
	 * State made after a thread's destructors is freed on the kernel's word, which TSan cannot
	 * see.
	 */
	block_storm();
#endif
	if (seed % 3 == 0) {
		/* A handler that is cancelled half-way would spoil the count. */
		block_storm();
		pthread_cancel(pthread_self());
		region(1);
		pthread_testcancel();
	}
	return NULL;
}

static void *storm(void *unused)
{
	for (uint64_t seed = 1; !__atomic_load_n(&stop, __ATOMIC_RELAXED);) {
		uint32_t choice = next_random(&seed);

		pthread_mutex_lock(&table_lock);
		if (alive[choice % WORKERS]) {
			pthread_kill(workers[choice % WORKERS], SIGUSR1);
			pthread_kill(workers[choice % WORKERS], SIGUSR2);
		}
		pthread_mutex_unlock(&table_lock);
		if (choice % 64 == 0)
			poll(NULL, 0, 0);
	}
	return unused;
}

static void fork_and_trace(void)
{
	pid_t child = fork();

	if (!child) {
		for (uint32_t i = 0; i < 2000; i++)
			region(i);
		read_twice(lasting);
		_exit(0);
	}
	reap(child);
}

static void run_round(uint64_t seed)
{
	struct round round = { .seed = seed };

	CHECK(!lttng_perf_context_create("task-clock,migrations,preemptions", &round.shared));
	pthread_barrier_init(&round.done_reading, NULL, WORKERS + 1);
	pthread_mutex_lock(&table_lock);
	for (int i = 0; i < WORKERS; i++) {
		workers[i] = start_thread(work, &round);
		alive[i] = true;
	}
	pthread_mutex_unlock(&table_lock);
	fork_and_trace();
	pthread_barrier_wait(&round.done_reading);
	lttng_perf_context_destroy(round.shared);

	for (int i = 0; i < WORKERS; i++) {
		pthread_mutex_lock(&table_lock);
		alive[i] = false;
		pthread_mutex_unlock(&table_lock);
		join(workers[i]);
	}
	pthread_barrier_destroy(&round.done_reading);
}

int main(int argc, char **argv)
{
	uint64_t seed, end;
	pthread_t stormer;

	CHECK(argc == 3);
	arguments = argv + 1;
	seed = (uint64_t)number(0);
	end = clock_ns(CLOCK_MONOTONIC) + (uint64_t)number(1) * 1000000000;
	written = mmap(NULL, sizeof(*written), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	CHECK(!lttng_perf_context_create("task-clock,faults,cs", &lasting));
	on_signal(SIGUSR1, on_storm, SA_RESTART);
	on_signal(SIGUSR2, on_storm, SA_RESTART);
	on_signal(SIGALRM, on_storm, SA_RESTART);

	stormer = start_thread(storm, NULL);
	alarm_us(100, true);
	while (clock_ns(CLOCK_MONOTONIC) < end)
		run_round(next_random(&seed));
	alarm_us(0, false);
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	join(stormer);
	block_storm();
	printf("%lu\n", *written);
	return 0;
}
