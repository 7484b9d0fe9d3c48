/* SPDX-License-Identifier: MIT */
/* The forms in which a sorted profile is printed. */
#ifndef VIEW_VIEW_H
#define VIEW_VIEW_H

#include <stdio.h>

#include "profile/profile.h"

struct view_options {
	unsigned int top; /* rows in a table, after which the rest are summed up */
	bool branches;
};

void view_table(const struct profile *profile, FILE *out, const struct view_options *options);
void view_json(const struct profile *profile, FILE *out, const struct view_options *options);
void view_csv(const struct profile *profile, FILE *out);

#endif
