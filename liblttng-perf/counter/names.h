/* SPDX-License-Identifier: MIT */
/* Turns a counter's name, in any of its forms, into a field. */
#ifndef COUNTER_NAMES_H
#define COUNTER_NAMES_H

#include "counter/field.h"

/*
 * Returns 0, or -ENOENT or -EINVAL with a line in problems. An event that is well named but that
 * this machine lacks is no error: its field says why it is missing.
 */
int counter_parse(const char *typed, struct counter_field *field, struct text *problems);

/*
 * The same for a name that has only underscores for punctuation, as in cycles_u, cpu_cache_misses
 * and msr_tsc. It does not load libpfm4, so it is safe in a signal handler.
 */
bool counter_parse_identifier(const char *identifier, struct counter_field *field);

#endif
