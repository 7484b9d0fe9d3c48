/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/output.h"
#include "command/child.h"
#include "command/command.h"
#include "command/preload.h"
#include "command/recorder.h"
#include "counter/context.h"
#include "read/rings.h"
#include "store/folder.h"
#include "view/words.h"
#include "command/sampling.h"

#define SHELL_PLAIN G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+,:@"
#define FIRST_LONG_ONLY 256
#define OPTION_NO_FOLLOW (FIRST_LONG_ONLY + SETTING_COUNT)

static void print_usage(void)
{
	puts("Usage: lttng-perf record [FLAGS] -- PROGRAM [ARGS]\n\n"
	     "Runs the program with its children, traces them, and prints the report on\n"
	     "standard error. It ends with the program's status; 125 is its own failure.\n");
	for (const struct setting *setting = setting_table; setting < setting_table + SETTING_COUNT;
	     setting++) {
		if (!setting->flag)
			continue;
		printf("  %c%c%c --%s %s  [%s]\n        %s\n", setting->short_flag ? '-' : ' ',
		       setting->short_flag ? setting->short_flag : ' ',
		       setting->short_flag ? ',' : ' ', setting->flag, setting->placeholder,
		       setting->variable, setting->help);
	}
	puts("  -a, --all-cpus\n        sample every CPU and process, and not only the program\n"
	     "      --no-follow\n        do not wait for daemons that the program leaves running\n"
	     "  -q, --quiet  [LTTNG_PERF_LOG=quiet]\n        print errors only, and no report\n"
	     "  -v, --verbose  [LTTNG_PERF_LOG=debug]\n        say what the tracer is doing\n"
	     "  -h, --help\n        show this help");
}

static int option_of(enum setting_id id)
{
	return setting_table[id].short_flag ? setting_table[id].short_flag
					    : FIRST_LONG_ONLY + (int)id;
}

struct record_request {
	GString *flags[SETTING_COUNT];
	bool no_follow;
	bool all_cpus;
	bool help;
};

static void set_flag(struct record_request *request, enum setting_id id, const char *value)
{
	GString **flag = &request->flags[id];

	/* As in perf, -e a -e b is -e a,b. */
	if (*flag && setting_table[id].is_list)
		g_string_append_printf(*flag, ",%s", value);
	else
		*flag = *flag ? g_string_assign(*flag, value) : g_string_new(value);
}

static bool parse_flags(int argc, char **argv, struct record_request *request)
{
	struct option options[SETTING_COUNT + 6] = {
		{ "all-cpus", no_argument, NULL, 'a' },
		{ "no-follow", no_argument, NULL, OPTION_NO_FOLLOW },
		{ "quiet", no_argument, NULL, 'q' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
	};
	g_autoptr(GString) letters = g_string_new("+:aqvh");
	int option, count = 5;

	for (size_t id = 0; id < SETTING_COUNT; id++) {
		if (setting_table[id].flag)
			options[count++] =
				(struct option){ setting_table[id].flag, required_argument, NULL,
						 option_of(id) };
		if (setting_table[id].short_flag)
			g_string_append_printf(letters, "%c:", setting_table[id].short_flag);
	}
	while ((option = next_option(argc, argv, letters->str, options)) != -1 &&
	       option != OPTION_BAD) {
		request->no_follow |= option == OPTION_NO_FOLLOW;
		request->help |= option == 'h';
		request->all_cpus |= option == 'a';
		if (option == 'q' || option == 'v')
			set_flag(request, SETTING_LOG, option == 'q' ? "quiet" : "debug");
		for (size_t id = 0; id < SETTING_COUNT; id++)
			if (option == option_of(id))
				set_flag(request, id, optarg);
	}
	return option != OPTION_BAD;
}

static void check_counters(const char *list, const char *origin, struct text *problems)
{
	struct lttng_perf_context *context = context_new(READ_AUTO);
	char lines[2048];
	struct text found = TEXT_IN(lines);

	if (!context)
		return;
	context_add(context, list, &found);
	text_add_lines(problems, origin, lines);
	context_free(context);
}

/* Flags override variables, and become variables for the program. */
static bool settle_settings(const struct record_request *request, struct settings *settings)
{
	char lines[4096];
	struct text problems = TEXT_IN(lines);

	*settings = settings_defaults();
	for (size_t id = 0; id < SETTING_COUNT; id++)
		if (request->flags[id])
			g_unsetenv(setting_table[id].variable);
	settings_from_environment(settings, &problems);
	for (size_t id = 0; id < SETTING_COUNT; id++) {
		g_autofree char *flag = g_strconcat("--", setting_table[id].flag, NULL);
		const char *value = request->flags[id] ? request->flags[id]->str : NULL;

		if (value && !value[strspn(value, TEXT_SPACES ",")]) {
			text_printf(&problems,
				    "%s: it is empty; give a value or leave the flag out\n", flag);
		} else if (value) {
			setting_apply(settings, id, value, flag, &problems);
			g_setenv(setting_table[id].variable, value, true);
		}
	}
	if (request->all_cpus && !setting_value(SETTING_SAMPLE) && !settings->branches) {
		setting_apply(settings, SETTING_SAMPLE, "cpu-clock", "--all-cpus", &problems);
		g_setenv(setting_table[SETTING_SAMPLE].variable, "cpu-clock", true);
	}
	if (settings->counters)
		check_counters(settings->counters,
			       request->flags[SETTING_COUNTERS]
				       ? "--counters"
				       : setting_table[SETTING_COUNTERS].variable,
			       &problems);
	for (unsigned int i = 0; i < settings->keep.count; i++)
		if (condition_is_on_counter(&settings->keep.list[i]))
			check_counters(settings->keep.list[i].name, "keep conditions", &problems);
	settings_check(settings, &problems);
	sources_parse(settings->sample, &(struct sample_sources){ 0 }, &problems);
	complain_lines(lines);
	return !problems.length;
}

/* A source that fails is switched off, and the program runs all the same. */
static void settle_branches(struct settings *settings)
{
	char line[512];
	struct text problems = TEXT_IN(line);

	if (!settings->branches)
		return;
	branch_method_settle(&settings->branches, &problems);
	complain_lines(line);
	g_setenv(setting_table[SETTING_BRANCHES].variable, branch_method_names[settings->branches],
		 true);
}

static bool is_empty_folder(const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	return folder && !g_dir_read_name(folder);
}

static char *make_output(const char *named, const char *program, bool *created)
{
	g_autofree char *name = g_path_get_basename(program);
	char path[PATH_MAX];
	struct text text = TEXT_IN(path);
	size_t stem;
	int error;

	output_path(named, name, &text);
	stem = text.length;
	/* Two runs in one second would be given the same name. */
	for (int number = 2; !named && !access(path, F_OK); number++) {
		text.length = stem;
		text_printf(&text, "-%d", number);
	}
	*created = access(path, F_OK);
	error = text.truncated ? -ENAMETOOLONG : folder_make(path);
	if (error == -ELOOP)
		complain("%s is a symbolic link, which is not followed; name the folder itself",
			 path);
	else if (error)
		complain("cannot create %s: %s; choose another folder with -o", path,
			 g_strerror(-error));
	else if (!is_empty_folder(path))
		complain("%s is not empty; choose another folder with -o, or remove this one",
			 path);
	else
		return g_strdup(path);
	return NULL;
}

/* So that the same command can be run again. */
static void discard_output(const char *trace, bool created)
{
	g_autofree char *session = g_build_filename(trace, SESSION_NAME, NULL);

	unlink(session);
	if (created)
		rmdir(trace);
}

static void conclude(const char *trace, const char *program, const char *obstacle,
		     const struct settings *settings)
{
	bool quiet = settings->log == LOG_QUIET;
	g_autofree char *shown = printable(trace), *quoted = NULL;
	struct recovery recovery;
	int error = trace_recover(trace, &recovery);

	for (guint i = 0; i < recovery.failures->len; i++)
		complain("cannot finish %s", (const char *)recovery.failures->pdata[i]);
	g_ptr_array_unref(recovery.failures);
	if (error == -ENOENT) {
		complain("%s was removed while the program ran, and its trace with it", trace);
	} else if (!recovery.processes && !obstacle) {
		complain("nothing was traced; is %s run by a static or setuid program, or is %s "
			 "not writable?",
			 program, trace);
	} else if (recovery.processes && !quiet) {
		fputc('\n', stderr);
		report_and_save_names(trace, stderr);
		quoted = shown[strspn(shown, SHELL_PLAIN)] ? g_shell_quote(shown) : g_strdup(shown);
		fprintf(stderr, "\nFor more: lttng-perf report %s\n", quoted);
	} else if (settings->sample || settings->branches) {
		report_and_save_names(trace, NULL);
	}
}

/* The session has the trace, so there is nothing to drain and no report. */
static int record_into_lttng(const struct record_request *request, const struct settings *settings,
			     char **argv)
{
	struct child child;
	int status;

	if (settings->output)
		complain("%s is not used: with --mode lttng, 'lttng create' chooses the folder",
			 settings->output);
	if (!preload_library(settings->kinds & LIBC_KINDS))
		return STATUS_RECORD_FAILED;
	status = child_fork(&child, argv);
	status = status ? status : child_exec(&child, argv[0], true);
	return status ? status
		      : child_wait(&child, !request->no_follow, settings->log == LOG_QUIET);
}

static int record(const struct record_request *request, const struct settings *settings,
		  char **argv)
{
	bool quiet = settings->log == LOG_QUIET, created = false;
	g_autofree char *trace = NULL, *here = g_get_current_dir();
	const char *obstacle = preload_obstacle(argv[0]);
	struct sampling sampling = { 0 };
	struct recorder *recorder;
	struct child child;
	int status;

	if (!preload_library(settings->kinds & LIBC_KINDS) ||
	    !(trace = make_output(settings->output, argv[0], &created)))
		return STATUS_RECORD_FAILED;
	status = recorder_open(trace, &recorder);
	if (status) {
		complain("cannot write in %s: %s; choose another folder with -o", trace,
			 g_strerror(-status));
		discard_output(trace, created);
		return STATUS_RECORD_FAILED;
	}
	if (obstacle)
		complain("%s cannot be traced, because %s. Its children still can be%s", argv[0],
			 obstacle, settings->sample ? ", and it may be sampled" : "");
	g_setenv(setting_table[SETTING_OUTPUT].variable, trace, true);
	/* The settings are checked, and the report will say which counters are unavailable. */
	g_setenv(SETTINGS_WARNED_VARIABLE, "1", true);

	g_setenv(SETTINGS_SAMPLED_VARIABLE, trace, true);
	status = child_fork(&child, argv);
	raise_descriptor_limit();
	if (!status)
		status = child_exec(&child, argv[0],
				    sampling_start(&sampling,
						   request->all_cpus ? EVERY_PROCESS : child.pid,
						   settings, trace));
	if (status) {
		sampling_finish(&sampling, true);
		recorder_close(recorder);
		discard_output(trace, created);
		return status;
	}
	recorder_start(recorder);
	status = child_wait(&child, !request->no_follow, quiet);
	sampling_finish(&sampling, false);
	recorder_close(recorder);
	child_release_signals(&child);
	conclude(g_str_has_prefix(trace, here) && trace[strlen(here)] == '/'
			 ? trace + strlen(here) + 1
			 : trace,
		 argv[0], obstacle, settings);
	return status;
}

int command_record(int argc, char **argv)
{
	struct record_request request = { 0 };
	int status = STATUS_RECORD_FAILED;
	struct settings settings;

	if (parse_flags(argc, argv, &request)) {
		if (request.help) {
			print_usage();
			status = STATUS_OK;
		} else if (optind == argc) {
			complain("no program to run; try: lttng-perf record -- PROGRAM [ARGS]");
		} else if (settle_settings(&request, &settings)) {
			settle_branches(&settings);
			status = (settings.mode == MODE_LTTNG ? record_into_lttng : record)(
				&request, &settings, argv + optind);
		}
	}
	for (size_t id = 0; id < SETTING_COUNT; id++)
		if (request.flags[id])
			g_string_free(request.flags[id], true);
	return status;
}
