/* SPDX-License-Identifier: MIT */
/* The forms in which a sorted profile is printed. */
#ifndef VIEW_VIEW_H
#define VIEW_VIEW_H

#include <stdio.h>

#include "profile/profile.h"

/* Shows at most `top` threads and spans, and sums up the rest. */
void view_table(const struct profile *profile, FILE *out, unsigned int top);
void view_json(const struct profile *profile, FILE *out);
void view_csv(const struct profile *profile, FILE *out);

#endif
