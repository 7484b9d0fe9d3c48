/* SPDX-License-Identifier: MIT */
/* The flags of `record`, and the settings that they make. */
#ifndef COMMAND_RECORD_FLAGS_H
#define COMMAND_RECORD_FLAGS_H

#include <glib.h>

#include "base/settings.h"

struct record_request {
	GString *flags[SETTING_COUNT];
	bool no_follow;
	bool all_cpus;
	bool help;
};

void record_print_usage(void);

/* Leaves optind at the program. Returns false after a complaint. */
bool record_parse_flags(int argc, char **argv, struct record_request *request);

/*
 * Flags override variables, and become variables for the program. The settings point into the
 * request. Returns false after a complaint.
 */
bool record_settle(const struct record_request *request, struct settings *settings);

void record_request_clear(struct record_request *request);

#endif
