/* SPDX-License-Identifier: MIT */
#include "command/planted.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernel/usage.h"

#define PAGES 200
#define SLEEPS 20
#define HOPS 10
#define SPIN_TIME (40 * MILLISECOND)
#define LOOP_ROUNDS 10000000

typedef void measure_fn(void *);

/* What the kernel's own accounts gained: `inner` within the two readings, `outer` around them. */
struct accounts {
	struct thread_usage usage;
	uint64_t cpu_time, wall_time;
};

struct bracket {
	struct accounts inner, outer;
};

static struct accounts accounts_since(const struct accounts *start)
{
	struct accounts now = { .wall_time = clock_monotonic() - start->wall_time };

	usage_read(0, &now.usage);
	usage_cpu_time(0, &now.cpu_time);
	now.cpu_time -= start->cpu_time;
	now.usage.major_faults -= start->usage.major_faults;
	now.usage.voluntary_switches -= start->usage.voluntary_switches;
	now.usage.preemptions -= start->usage.preemptions;
	return now;
}

static struct bracket measured(void (*work)(void *), void *subject, measure_fn *measure,
			       void *argument)
{
	const struct accounts zero = { 0 };
	struct bracket bracket = { .outer = accounts_since(&zero) };

	measure(argument);
	bracket.inner = accounts_since(&zero);
	work(subject);
	bracket.inner = accounts_since(&bracket.inner);
	measure(argument);
	bracket.outer = accounts_since(&bracket.outer);
	return bracket;
}

static void spin(void *unused)
{
	(void)unused;
	for (uint64_t end = clock_monotonic() + SPIN_TIME; clock_monotonic() < end;)
		;
}

/* The task clock also runs while a hypervisor has taken the CPU, so the wall is its upper bound. */
static struct expectation plant_cpu_time(measure_fn *measure, void *argument)
{
	struct bracket bracket = measured(spin, NULL, measure, argument);

	return (struct expectation){ bracket.inner.cpu_time / 20 * 19,
				     bracket.outer.wall_time / 100 * 101 };
}

static void touch_pages(void *memory)
{
	for (size_t page = 0; page < PAGES; page++)
		(void)((volatile char *)memory)[page * (size_t)getpagesize()];
}

static struct bracket measured_touch(int fd, measure_fn *measure, void *argument)
{
	size_t size = PAGES * (size_t)getpagesize();
	void *memory = mmap(NULL, size, PROT_READ,
			    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	struct bracket bracket = { 0 };

	if (memory != MAP_FAILED) {
		madvise(memory, size, fd < 0 ? MADV_NOHUGEPAGE : MADV_RANDOM);
		bracket = measured(touch_pages, memory, measure, argument);
		munmap(memory, size);
	}
	return bracket;
}

static struct expectation plant_faults(measure_fn *measure, void *argument)
{
	measured_touch(-1, measure, argument);
	return (struct expectation){ PAGES, PAGES + 8 };
}

static struct expectation plant_major_faults(measure_fn *measure, void *argument)
{
	int fd = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	size_t size = PAGES * (size_t)getpagesize();
	char *zeros = g_malloc0(size);
	struct bracket bracket = { 0 };

	if (fd >= 0 && write(fd, zeros, size) == (ssize_t)size && !fdatasync(fd) &&
	    !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
		bracket = measured_touch(fd, measure, argument);
	g_free(zeros);
	if (fd >= 0)
		close(fd);
	return (struct expectation){
		bracket.inner.usage.major_faults, bracket.outer.usage.major_faults,
		bracket.inner.usage.major_faults ? NULL : "the temporary folder is not on a disk"
	};
}

static void nap(void *unused)
{
	(void)unused;
	for (int i = 0; i < SLEEPS; i++)
		g_usleep(500);
}

static struct expectation plant_switches(measure_fn *measure, void *argument)
{
	struct bracket bracket = measured(nap, NULL, measure, argument);

	return (struct expectation){
		bracket.inner.usage.voluntary_switches + bracket.inner.usage.preemptions,
		bracket.outer.usage.voluntary_switches + bracket.outer.usage.preemptions
	};
}

static void run_on(int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void *compete(void *stop)
{
	while (!load_relaxed((bool *)stop))
		;
	return NULL;
}

static struct bracket measured_on_one_cpu(void (*work)(void *), bool with_rival,
					  measure_fn *measure, void *argument)
{
	struct bracket bracket;
	bool stop = false;
	cpu_set_t allowed;
	GThread *rival;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	run_on(sched_getcpu());
	rival = with_rival ? g_thread_try_new("rival", compete, &stop, NULL) : NULL;
	bracket = measured(work, NULL, measure, argument);
	store_relaxed(&stop, true);
	if (rival)
		g_thread_join(rival);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return bracket;
}

static const char *unless_preempted(const struct bracket *bracket)
{
	return bracket->inner.usage.preemptions ? NULL : "the rival never got the CPU";
}

static struct expectation plant_preemptions(measure_fn *measure, void *argument)
{
	struct bracket bracket = measured_on_one_cpu(spin, true, measure, argument);

	return (struct expectation){ bracket.inner.usage.preemptions,
				     bracket.outer.usage.preemptions, unless_preempted(&bracket) };
}

static struct expectation plant_preempted_time(measure_fn *measure, void *argument)
{
	struct bracket bracket = measured_on_one_cpu(spin, true, measure, argument);

	/* Time that a hypervisor takes is in neither account, hence the loose lower bound. */
	return (struct expectation){
		excess_u64(bracket.inner.wall_time, bracket.inner.cpu_time) / 2,
		excess_u64(bracket.outer.wall_time, bracket.inner.cpu_time) / 20 * 21,
		unless_preempted(&bracket)
	};
}

/* Each of our sleeps is at least one switch of the CPU; others may add any number. */
static struct expectation plant_cpu_switches(measure_fn *measure, void *argument)
{
	return (struct expectation){
		measured_on_one_cpu(nap, false, measure, argument).inner.usage.voluntary_switches,
		UINT64_MAX
	};
}

static void hop(void *cpus)
{
	for (int i = 1; i <= HOPS; i++)
		run_on(((int *)cpus)[i % 2]);
}

static struct expectation plant_migrations(measure_fn *measure, void *argument)
{
	int cpus[2], found = 0;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	if (found < 2)
		return (struct expectation){ .skipped = "it needs two CPUs" };
	run_on(cpus[0]);
	measured(hop, cpus, measure, argument);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return (struct expectation){ HOPS, HOPS };
}

static void loop(void *unused)
{
	(void)unused;
	for (uint64_t round = 0; round < LOOP_ROUNDS; round++)
		__asm__ volatile("" : "+r"(round));
}

/* A round is at least an addition and a branch, and no core does two dependent rounds a cycle. */
static struct expectation plant_instructions(measure_fn *measure, void *argument)
{
	measured(loop, NULL, measure, argument);
	return (struct expectation){ 2 * (uint64_t)LOOP_ROUNDS, 12 * (uint64_t)LOOP_ROUNDS };
}

static struct expectation plant_cycles(measure_fn *measure, void *argument)
{
	const uint64_t gigahertz_max = 8;

	return (struct expectation){
		LOOP_ROUNDS / 2,
		gigahertz_max * measured(loop, NULL, measure, argument).outer.wall_time
	};
}

const struct planted_work planted_works[] = {
	{ "task-clock", "a busy loop", plant_cpu_time },
	{ "page-faults", "fresh pages", plant_faults },
	{ "minor-faults", "fresh pages", plant_faults },
	{ "major-faults", "an uncached file", plant_major_faults },
	{ "context-switches", "short sleeps", plant_switches },
	{ "preemptions", "a rival thread", plant_preemptions },
	{ "preempted-time", "a rival thread", plant_preempted_time },
	{ "cpu-migrations", "hops between CPUs", plant_migrations },
	{ "cycles", "a counted loop", plant_cycles },
	{ "instructions", "a counted loop", plant_instructions },
	{ "cpu:context-switches", "short sleeps", plant_cpu_switches },
	{ 0 },
};
