/* SPDX-License-Identifier: MIT */
/* Ways to make a process, and ways to end one. */
#include <dirent.h>
#include <spawn.h>

#include "scenario.h"

static void child_work(void)
{
	printf("%d\n", getpid());
	regions("child", 20000);
	faulting_region("child-faults", 25);
}

static int cloned(void *unused)
{
	(void)unused;
	child_work();
	return 0;
}

static int borrows_memory(void *unused)
{
	(void)unused;
	for (int i = 0; i < 5; i++)
		usleep(1);
	return execl("/proc/self/exe", "processes", "child_work", NULL);
}

static pid_t make_child(void)
{
	char *argv[] = { (char *)"processes", (char *)"child_work", NULL };
	pid_t child = -1;

	if (argument_is(0, "fork"))
		return fork();
	if (argument_is(0, "_Fork"))
		return _Fork();
	if (argument_is(0, "raw"))
		return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (argument_is(0, "clone"))
		return clone(cloned, fresh_pages(64) + 64 * 4096L, SIGCHLD, NULL);
	if (argument_is(0, "clone-vm"))
		return clone(borrows_memory, fresh_pages(64) + 64 * 4096L,
			     CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	if (argument_is(0, "posix_spawn"))
		CHECK(!posix_spawn(&child, "/proc/self/exe", NULL, NULL, argv, environ));
	else if (!(child = vfork())) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		_exit(borrows_memory(NULL)); /* NOLINT(clang-analyzer-unix.Vfork) */
	return child;
}

static bool stop;

/* Keeps the tracer's lock and lists busy while another thread forks. */
static void *churn_contexts(void *unused)
{
	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
		struct lttng_perf_context *context;
		uint64_t value;

		CHECK(!lttng_perf_context_create("page-faults", &context));
		CHECK(!lttng_perf_context_read(context, &value));
		lttng_perf_context_destroy(context);
	}
	return unused;
}

static void children(void)
{
	pthread_t busy = start_thread(churn_contexts, NULL);
	struct lttng_perf_context *context;
	uint64_t before, after;

	printf("%d\n", getpid());
	CHECK(!lttng_perf_context_create("page-faults", &context));
	for (int i = 0; i < 5; i++) {
		pid_t child;

		regions("parent", 1000);
		CHECK(!lttng_perf_context_read(context, &before));
		child = make_child();
		if (!child) {
			char *memory = fresh_pages(40);

			child_work();
			CHECK(!lttng_perf_context_read(context, &before));
			touch(memory, 40);
			CHECK(!lttng_perf_context_read(context, &after) && after - before >= 40 &&
			      after - before < 45);
			lttng_perf_context_destroy(context);
			_exit(0);
		}
		reap(child);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	join(busy);
}

static volatile sig_atomic_t in_child, forks;

static void fork_in_handler(int signal)
{
	pid_t child = argument_is(0, "fork") ? fork() : _Fork();

	(void)signal;
	in_child = !child;
	if (child) {
		reap(child);
		if (++forks < 100)
			alarm_us(100 + forks, false);
	}
}

/* Each child returns into whatever part of an event or a read the signal had interrupted. */
static void handler_forks(void)
{
	struct lttng_perf_context *context;
	uint64_t values[2];
	long count = 0;

	CHECK(!lttng_perf_context_create("task-clock,page-faults", &context));
	on_signal(SIGALRM, fork_in_handler, 0);
	alarm_us(100, false);
	for (; !in_child && forks < 100; count++) {
		regions("parent", 1);
		CHECK(!lttng_perf_context_read(context, values));
	}
	if (in_child) {
		regions("child", 100);
		_exit(0);
	}
	printf("%d %ld\n", getpid(), count);
}

/* Children with no event of their own, which end in each way. */
static void silent_children(void)
{
	for (int execs = 0; execs < 2; execs++) {
		pid_t child = fork();

		if (!child) {
			touch(fresh_pages(500), 500);
			spin_ms(20);
			_exit(execs ? execl("/bin/true", "true", NULL) : 0);
		}
		reap(child);
	}
}

static void daemonizes(void)
{
	regions("parent", 10);
	CHECK(!daemon(0, 0));
	usleep((useconds_t)number(0) * 1000);
	regions("daemon", 30000);
}

static void execs(void)
{
	regions("before", 10);
	/* Each failure closes a packet, and a ring that has wrapped must not grow. */
	for (int i = 0; i < 3000; i++)
		CHECK(execlp("/nonexistent", "nonexistent", NULL) == -1 && errno == ENOENT);
	regions("before", 20000);
	CHECK(!chdir("/"));
	execle("/proc/self/exe", "processes", "child_work", NULL, environ);
	CHECK(false);
}

static void in_exit_handler(void)
{
	regions("exit-handler", 1);
}

static void *outlives_main(void *unused)
{
	usleep(50000);
	regions("survivor", 100);
	return unused;
}

static void main_exits_first(void)
{
	CHECK(!atexit(in_exit_handler));
	start_thread(outlives_main, NULL);
	regions("main", 100);
	pthread_exit(NULL);
}

static void stays_single_threaded(void)
{
	DIR *tasks;
	int entries = 0;

	regions("work", 100000);
	CHECK((tasks = opendir("/proc/self/task")));
	while (readdir(tasks))
		entries++;
	closedir(tasks);
	CHECK(entries == 3);
	/* The kernel refuses this to a process with threads. */
	CHECK(!unshare(CLONE_THREAD));
}

static void *emit_for_ever(void *unused)
{
	char name[1000];

	memset(name, 'n', sizeof(name) - 1);
	name[sizeof(name) - 1] = '\0';
	regions(name, FOR_EVER);
	return unused;
}

static void exits_while_others_write(void)
{
	start_thread(emit_for_ever, NULL);
	usleep(1000);
}

static void end_now(void)
{
	if (argument_is(0, "SIGKILL"))
		raise(SIGKILL);
	else if (argument_is(0, "SIGSEGV"))
		*(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
	else if (argument_is(0, "abort"))
		abort();
	else if (argument_is(0, "_exit"))
		_exit(3);
	else if (argument_is(0, "exit"))
		exit(3);
	else if (argument_is(0, "raw-exit"))
		syscall(SYS_exit_group, 3);
	else if (argument_is(0, "exec"))
		execl("/bin/sh", "sh", "-c", "exit 3", NULL);
	CHECK(false);
}

static void dies(void)
{
	lttng_perf_region_begin("open");
	regions("done", 30000);
	end_now();
}

static void end_in_handler(int signal)
{
	(void)signal;
	regions("handler", 3);
	end_now();
}

/* The handler's events are likely to be nested in one that will never be finished. */
static void dies_in_handler(void)
{
	on_signal(SIGALRM, end_in_handler, 0);
	alarm_us(2000, false);
	regions("interrupted", FOR_EVER);
}

/* Emits a batch of regions for each line of input, and says when it has. */
static void on_request(void)
{
	char line[16];

	lttng_perf_region_begin("open");
	printf("%d\n", getpid());
	while (fgets(line, sizeof(line), stdin)) {
		regions("batch", 50000);
		puts("done");
	}
	lttng_perf_region_end("open");
}

static void report_signal(int signal)
{
	_exit(signal + 10);
}

static void awaits_signal(void)
{
	on_signal((int)number(0), report_signal, 0);
	puts("ready");
	pause();
}

MAIN(SCENARIO(child_work), SCENARIO(children), SCENARIO(handler_forks), SCENARIO(silent_children),
     SCENARIO(daemonizes), SCENARIO(execs), SCENARIO(main_exits_first),
     SCENARIO(stays_single_threaded), SCENARIO(exits_while_others_write), SCENARIO(dies),
     SCENARIO(dies_in_handler), SCENARIO(on_request), SCENARIO(awaits_signal))
