/* SPDX-License-Identifier: MIT */
/* The parts of the table and of the JSON that have files of their own. */
#ifndef VIEW_SECTIONS_H
#define VIEW_SECTIONS_H

#include "profile/profile.h"
#include "view/grid.h"
#include "view/json_parts.h"

void print_samples(const struct profile *profile, const struct screen *screen, unsigned int top);
void put_samples(const struct profile *profile, json_object *root);

void print_branches(const struct profile *profile, const struct screen *screen, unsigned int top);
void put_branches(const struct profile *profile, json_object *root);

#endif
