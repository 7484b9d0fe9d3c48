/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "profile/branches.h"
#include "view/sections.h"
#include "view/words.h"

static void add_branch(struct grid *grid, const struct branch *branch)
{
	grid_row(grid);
	grid_text(grid, "from", branch->from->frames[0].function);
	grid_text(grid, "at", branch->from->frames[0].location);
	grid_text(grid, "to", branch->to->frames[0].function);
	grid_text(grid, "at", branch->to->frames[0].location);
}

static bool repeats(const struct branch *branch)
{
	return branch[0].from == branch[-1].from && branch[0].to == branch[-1].to;
}

static void print_path(const struct branch_path *path, const struct screen *screen,
		       unsigned int top)
{
	const struct branch *all = (const void *)path->branches->data;
	guint count = path->branches->len, first = count;
	struct grid *grid = grid_new();

	/* A branch that repeats takes one row. */
	for (guint rows = 0; first && rows < top;)
		rows += !--first || !repeats(&all[first]);
	if (path->cpu < 0)
		screen_heading(screen, "Last branches of thread %d %s, oldest first", path->tid,
			       path->name);
	else
		screen_heading(screen, "Last branches of CPU %d, oldest first", path->cpu);
	for (guint i = first, run; i < count; i += run) {
		for (run = 1; i + run < count && repeats(&all[i + run]);)
			run++;
		add_branch(grid, &all[i]);
		grid_cell(grid, "times", ALIGN_NUMBER, format_count(run));
	}
	grid_print(grid, screen);
}

void print_branches(const struct profile *profile, const struct screen *screen, unsigned int top)
{
	const struct branches *branches = profile->branches;
	g_autoptr(GPtrArray) edges = branches_hottest(branches);
	struct grid *grid;

	if (!branches->source) {
		screen_heading(screen,
			       "There are no branches; record with --branches auto, and without "
			       "hardware for it, build with -fsanitize-coverage=trace-pc.");
		return;
	}
	for (guint i = 0; i < MIN(branches->paths->len, top); i++)
		print_path(branches->paths->pdata[i], screen, top);
	grid = grid_new();
	screen_heading(screen, "Hottest branches, from %s",
		       branches->facility ? branches->facility : branches->source);
	for (guint i = 0; i < MIN(edges->len, top); i++) {
		const struct branch *edge = edges->pdata[i];

		add_branch(grid, edge);
		grid_cell(grid, "count", ALIGN_NUMBER, format_count(edge->count));
		if (branches->facility)
			grid_cell(grid, "mispredicted", ALIGN_NUMBER,
				  edge->judged ? format_count(edge->mispredicted)
					       : g_strdup("n/a"));
	}
	grid_print(grid, screen);
	if (branches->uncounted)
		screen_say(screen, "  ", "%" PRIu64 " branches found no room to be counted.",
			   branches->uncounted);
}

static json_object *add_json(json_object *list, const struct branch *branch)
{
	json_object *object = json_add_object(list);

	json_put_text(object, "from", branch->from->frames[0].function);
	json_put_text(object, "to", branch->to->frames[0].function);
	json_put_text(object, "from_location", branch->from->frames[0].location);
	json_put_text(object, "to_location", branch->to->frames[0].location);
	return object;
}

void put_branches(const struct profile *profile, json_object *root, unsigned int rows)
{
	const struct branches *branches = profile->branches;
	g_autoptr(GPtrArray) edges = branches_hottest(branches);
	json_object *list = json_put(root, "branches", json_object_new_array());

	for (guint i = 0; i < MIN(edges->len, rows); i++) {
		const struct branch *edge = edges->pdata[i];
		json_object *object = add_json(list, edge);

		json_put_number(object, "count", edge->count);
		json_put(object, "mispredicted",
			 edge->judged ? json_object_new_uint64(edge->mispredicted) : NULL);
	}
	json_put_text(root, "branch_source", branches->source);
	json_put_text(root, "branch_facility", branches->facility);
	json_put_number(root, "uncounted_branches", branches->uncounted);
	list = json_put(root, "last_branches", json_object_new_array());
	for (guint i = 0; i < MIN(branches->paths->len, rows / 1000); i++) {
		const struct branch_path *path = branches->paths->pdata[i];
		json_object *object = json_add_object(list), *steps;

		json_put_text(object, "host", path->host);
		json_put_number(object, "pid", (uint64_t)path->pid);
		json_put_number(object, path->cpu < 0 ? "tid" : "cpu",
				(uint64_t)(path->cpu < 0 ? path->tid : path->cpu));
		json_put_text(object, "thread", path->name);
		steps = json_put(object, "branches", json_object_new_array());
		for (guint j = 0; j < path->branches->len; j++)
			add_json(steps, &g_array_index(path->branches, struct branch, j));
	}
}
