/* SPDX-License-Identifier: MIT */
#include "base/thread.h"

#include <limits.h>
#include <pthread.h>

#include "base/arena.h"
#include "base/sys.h"

/* glibc keeps this many keys in the thread itself. Setting a later one calls calloc. */
#define KEYS_WITHOUT_ALLOCATION 32
/* Bounds what one thread's start pays for the ends of others. */
#define REAP_CHECKS_MAX 8

THREAD_LOCAL struct thread *thread_record;
static THREAD_LOCAL bool released;

static thread_release_fn *releases[THREAD_USERS];
static pthread_key_t exit_key = PTHREAD_KEYS_MAX;

void thread_on_release(enum thread_user user, thread_release_fn *release)
{
	store_relaxed(&releases[user], release);
}

static void release_users(struct thread *thread, bool self)
{
	for (size_t user = 0; user < THREAD_USERS; user++) {
		thread_release_fn *release = load_relaxed(&releases[user]);

		if (release)
			release(thread, self);
	}
}

static void on_thread_exit(void *value)
{
	struct thread *thread = thread_self();
	struct shield shield;

	if (!thread)
		return;
	process_lock(&shield);
	cds_list_del_init(&thread->unwatched_link);
	/*
	 * The program's own destructors may still emit events, so wait for glibc's last round but
	 * one: in the last, sanitizers end the thread. One that first came to us during those
	 * rounds has fewer left, and is reaped instead.
	 */
	if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
		cds_list_add_tail(&thread->unwatched_link, &process_page->unwatched_threads);
		pthread_setspecific(exit_key, value);
		process_unlock(&shield);
		return;
	}
	process_unlock(&shield);

	shield_raise(&shield);
	release_users(thread, true);
	released = true;
	thread_record = NULL;
	arena_free(thread, sizeof(*thread));
	shield_lower(&shield);
}

void thread_prepare(void)
{
	struct shield shield;

	process_lock(&shield);
	if (exit_key == PTHREAD_KEYS_MAX)
		pthread_key_create(&exit_key, on_thread_exit);
	process_unlock(&shield);
}

/* Releases threads that ended without telling us. */
static void reap(void)
{
	struct cds_list_head *unwatched = &process_page->unwatched_threads;

	for (int i = 0; i < REAP_CHECKS_MAX && !cds_list_empty(unwatched); i++) {
		struct thread *thread =
			cds_list_first_entry(unwatched, struct thread, unwatched_link);

		cds_list_del(&thread->unwatched_link);
		if (sys_thread_is_gone(thread->tid)) {
			release_users(thread, false);
			arena_free(thread, sizeof(*thread));
		} else {
			cds_list_add_tail(&thread->unwatched_link, unwatched);
		}
	}
}

struct thread *thread_attach(void)
{
	struct shield shield;
	struct thread *thread;

	process_lock(&shield);
	thread = thread_self();
	if (!thread && (thread = arena_allocate(sizeof(*thread)))) {
		reap();
		thread->generation = process_generation();
		thread->tid = sys_gettid();
		CDS_INIT_LIST_HEAD(&thread->fields);
		CDS_INIT_LIST_HEAD(&thread->retired_fields);
		CDS_INIT_LIST_HEAD(&thread->unwatched_link);
		/* We may be in a signal handler or inside malloc, so nothing here may allocate. */
		if (exit_key < KEYS_WITHOUT_ALLOCATION && !released)
			pthread_setspecific(exit_key, thread);
		else
			cds_list_add_tail(&thread->unwatched_link,
					  &process_page->unwatched_threads);
		thread_record = thread;
	}
	process_unlock(&shield);
	return thread;
}

bool thread_released(void)
{
	return released;
}
