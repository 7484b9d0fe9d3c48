/* SPDX-License-Identifier: MIT */
#include "base/process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/sys.h"

static struct process_page unprepared;
struct process_page *process_page = &unprepared;

/* Inherited by children, so that they never repeat a generation or an epoch of ours. */
static uint64_t last_serial;
static bool wiped_by_kernel;

int process_prepare(void)
{
	struct process_page *expected = &unprepared, *page;

	if (load_acquire(&process_page) != &unprepared)
		return 0;
	page = sys_allocate(sizeof(*page));
	if (!page)
		return -ENOMEM;
	store_relaxed(&wiped_by_kernel, !sys(SYS_madvise, page, sizeof(*page), MADV_WIPEONFORK));
	if (!compare_swap(&process_page, &expected, page))
		sys_unmap(page, sizeof(*page));
	return 0;
}

bool process_is_settled(void)
{
	return process_page->pid == getpid();
}

void process_forget_parent(void)
{
	if (!wiped_by_kernel)
		memset(process_page, 0, sizeof(*process_page));
	descriptors_close_inherited();
}

void process_advance_epoch(void)
{
	store_release(&process_page->epoch, add_relaxed(&last_serial, 1));
}

void process_lock(struct shield *shield)
{
	lock_acquire(&process_page->lock, shield);
	if (process_page->generation)
		return;
	descriptors_close_inherited();
	process_page->pid = getpid();
	CDS_INIT_LIST_HEAD(&process_page->unwatched_threads);
	process_advance_epoch();
	store_release(&process_page->generation, add_relaxed(&last_serial, 1));
}

void process_unlock(const struct shield *shield)
{
	lock_release(&process_page->lock, shield);
}

uint64_t process_generation(void)
{
	if (!load_acquire(&process_page->generation)) {
		struct shield shield;

		process_lock(&shield);
		process_unlock(&shield);
	}
	return load_relaxed(&process_page->generation);
}
