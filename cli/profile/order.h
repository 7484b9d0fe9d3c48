/* SPDX-License-Identifier: MIT */
/* Puts a profile's rows in order. */
#ifndef PROFILE_ORDER_H
#define PROFILE_ORDER_H

#include "profile/profile.h"

/* Largest first; names ascending. False, with a line in problems, if there is no such column. */
bool profile_sort(struct profile *profile, const char *column, struct text *problems);

#endif
