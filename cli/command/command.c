/* SPDX-License-Identifier: MIT */
#include "command/command.h"

#include <string.h>
#include <sys/resource.h>

#include "base/suggest.h"
#include "view/words.h"

void complain(const char *format, ...)
{
	g_autofree char *line = NULL, *clean = NULL;
	va_list arguments;

	va_start(arguments, format);
	line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	clean = printable(line);
	fprintf(stderr, "lttng-perf: %s\n", clean);
}

void complain_lines(const char *lines)
{
	g_auto(GStrv) split = g_strsplit(lines, "\n", -1);

	for (char **line = split; *line; line++)
		if (**line)
			complain("%s", *line);
}

static void explain_long_flag(const char *typed, const struct option *options)
{
	g_autofree char *flag = g_strndup(typed, strcspn(typed, "="));
	struct suggestion suggestion = suggestion_for(flag);

	for (const struct option *option = options; option->name; option++) {
		g_autofree char *valid = g_strconcat("--", option->name, NULL);

		suggestion_offer(&suggestion, valid);
	}
	if (!suggestion.distance && strchr(typed, '='))
		complain("%s takes no value", flag);
	else
		complain("unknown flag '%s'; did you mean '%s'?", flag, suggestion.nearest);
}

int next_option(int argc, char **argv, const char *short_options, const struct option *options)
{
	int before = optind, option;

	opterr = 0;
	option = getopt_long(argc, argv, short_options, options, NULL);
	if (option != ':' && option != OPTION_BAD)
		return option;
	/* Within a cluster such as -xq, optind stays, and the word before it is an earlier flag. */
	if (option == ':')
		complain("%s needs a value; see 'lttng-perf %s --help'", argv[optind - 1], argv[0]);
	else if (optind > before && g_str_has_prefix(argv[optind - 1], "--"))
		explain_long_flag(argv[optind - 1], options);
	else
		complain("unknown flag '-%c'; see 'lttng-perf %s --help'", optopt, argv[0]);
	return OPTION_BAD;
}

int choose_word(const char *flag, const char *word, const char *const *choices)
{
	g_autofree char *bare = g_strstrip(g_strdup(word)),
			*all = g_strjoinv(", ", (char **)choices);
	struct suggestion suggestion = suggestion_for(bare);

	for (int i = 0; choices[i]; i++) {
		if (text_same_word(bare, choices[i]))
			return i;
		suggestion_offer(&suggestion, choices[i]);
	}
	complain("unknown %s '%s'; did you mean '%s'? (one of: %s)", flag, bare, suggestion.nearest,
		 all);
	return -1;
}

const char *trace_argument(int argc, char **argv)
{
	if (optind + 1 == argc)
		return argv[optind];
	complain("%s takes one trace folder; see 'lttng-perf %s --help'", argv[0], argv[0]);
	return NULL;
}

bool no_arguments(int argc, char **argv)
{
	if (optind < argc)
		complain("unexpected '%s'; see 'lttng-perf %s --help'", argv[optind], argv[0]);
	return optind >= argc;
}

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

bool parse_top(const char *text, unsigned int *top)
{
	guint64 number = 0;
	bool valid = g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT, &number, NULL);

	if (!valid)
		complain("--top takes a number of rows, not '%s'", text);
	*top = number ? (unsigned int)number : G_MAXUINT;
	return valid;
}

bool parse_percent(const char *text, double *percent)
{
	*percent = take_decimal(&text);
	text += *text == '%';
	return *percent >= 0 && !text[strspn(text, TEXT_SPACES ",")];
}
