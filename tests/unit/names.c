/* SPDX-License-Identifier: MIT */
/* Counter names, on a prepared sysfs tree of a hybrid CPU. */
#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <linux/perf_event.h>

#include "base/process.h"
#include "counter/catalog.h"
#include "counter/names.h"
#include "unit.h"

static const char *const tree[][2] = {
	{ "cpu_core/type", "4\n" },
	{ "cpu_core/cpus", "0-7\n" },
	{ "cpu_core/format/event", "config:0-7,32-35\n" },
	{ "cpu_core/format/umask", "config:8-15\n" },
	{ "cpu_core/format/inv", "config:23\n" },
	{ "cpu_core/format/ldlat", "config1:0-15\n" },
	{ "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
	{ "cpu_atom/type", "10\n" },
	{ "cpu_atom/cpus", "8-15\n" },
	{ "uncore_imc/type", "14\n" },
	{ "uncore_imc/cpumask", "0\n" },
	{ "events/sched/sched_switch/id", "316\n" },
};

static char *root;

static void prepare_tree(void)
{
	pmu_tracefs_root = pmu_sysfs_root = root = g_dir_make_tmp("lttng-perf-sysfs-XXXXXX", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tree); i++) {
		g_autofree char *path = g_build_filename(root, tree[i][0], NULL),
				*folder = g_path_get_dirname(path);

		ck_assert(!g_mkdir_with_parents(folder, 0700) &&
			  g_file_set_contents(path, tree[i][1], -1, NULL));
	}
	ck_assert_int_eq(process_prepare(), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static void remove_tree(void)
{
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static char problem[256];

static int parse(const char *name, struct counter_field *field)
{
	struct text problems = TEXT_IN(problem);

	return counter_parse(name, field, &problems);
}

START_TEST(a_generic_event_covers_every_core_type)
{
	const uint64_t core = (uint64_t)4 << 32, atom = (uint64_t)10 << 32;
	const uint64_t miss = PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
	uint64_t config = _i ? miss : PERF_COUNT_HW_INSTRUCTIONS;
	struct counter_field field;

	ck_assert_int_eq(parse(_i ? "llc-load-misses:u" : "instructions:u", &field), 0);
	ck_assert_uint_eq(field.code_count, 2);
	ck_assert_uint_eq(min_u64(field.codes[0].config[0], field.codes[1].config[0]),
			  core | config);
	ck_assert_uint_eq(max_u64(field.codes[0].config[0], field.codes[1].config[0]),
			  atom | config);
	ck_assert(field.codes[0].exclude_kernel && field.codes[1].exclude_kernel);
	ck_assert_uint_eq(field.codes[0].core_type, field.codes[0].config[0] >> 32);
}
END_TEST

static const struct {
	const char *typed, *name;
	uint32_t type;
	uint64_t config, config1;
} encodings[] = {
	{ "cpu_core/event=0x1c2,umask=16,inv/", "cpu_core/event=0x1c2,umask=16,inv/", 4,
	  0x1008010c2, 0 },
	{ "CPU_core/Mem-Loads,ldlat=30/:U", "cpu_core/mem-loads,ldlat=30/u", 4, 0x1cd, 30 },
	{ "perf:cpu:uncore_imc/config=7/", "cpu:uncore_imc/config=7/", 14, 7, 0 },
	{ "R01C2:KU", "r01c2:uk", PERF_TYPE_RAW, 0x1c2, 0 },
	{ "sched:sched_switch", "sched:sched_switch", PERF_TYPE_TRACEPOINT, 316, 0 },
	{ "cs:u", "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 0 },
};

START_TEST(encodes)
{
	struct counter_field field;

	ck_assert_int_eq(parse(encodings[_i].typed, &field), 0);
	ck_assert_str_eq(field.name, encodings[_i].name);
	ck_assert(field.code_count == 1 && !field.missing);
	ck_assert_uint_eq(field.codes[0].type, encodings[_i].type);
	ck_assert_uint_eq(field.codes[0].core_type, encodings[_i].type == 4 ? 4 : 0);
	ck_assert_uint_eq(field.codes[0].config[0], encodings[_i].config);
	ck_assert_uint_eq(field.codes[0].config[1], encodings[_i].config1);
}
END_TEST

static const char *const mistakes[][2] = {
	{ "cpu_core/umsak=1/", "did you mean 'umask'" },
	{ "cpu_core/mem-load/", "did you mean 'mem-loads'" },
	{ "cpu_cor/event=1/", "did you mean 'cpu_core'" },
	{ "cpu_core/umask=256/", "does not fit" },
	{ "cpu_core/event=ten/", "not a number" },
	{ "cpu_core//", "incomplete" },
	{ "sched:sched_swich", "unknown counter" },
	{ "L1-icache-stores", "unknown counter" },
};

START_TEST(explains)
{
	struct counter_field field;

	ck_assert_int_lt(parse(mistakes[_i][0], &field), 0);
	ck_assert_msg(strstr(problem, mistakes[_i][1]), "%s", problem);
}
END_TEST

START_TEST(every_preset_parses)
{
	for (const struct counter_preset *preset = counter_presets; preset->name; preset++) {
		struct lttng_perf_context *context;
		g_auto(GStrv) names = g_strsplit(preset->counters, ",", -1);

		ck_assert_int_eq(lttng_perf_context_create(preset->name, &context), 0);
		ck_assert_uint_eq(lttng_perf_context_count(context), g_strv_length(names));
		lttng_perf_context_destroy(context);
	}
}
END_TEST

void add_name_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, prepare_tree, remove_tree);
	tcase_add_loop_test(tests, a_generic_event_covers_every_core_type, 0, 2);
	tcase_add_loop_test(tests, encodes, 0, ARRAY_SIZE(encodings));
	tcase_add_loop_test(tests, explains, 0, ARRAY_SIZE(mistakes));
	tcase_add_test(tests, every_preset_parses);
}
