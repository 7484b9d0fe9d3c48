/* SPDX-License-Identifier: MIT */
/* The names that a trace keeps, so that they outlive the files that they came from. */
#ifndef CODE_SAVED_H
#define CODE_SAVED_H

#include "profile/profile.h"

#define SAVED_NAMES ".symbols"

/* Appends the named sites that are not saved yet. Returns 0 or a negative errno. */
int names_save(struct profile *profile, int folder);
void names_load(struct profile *profile, int fd);

#endif
