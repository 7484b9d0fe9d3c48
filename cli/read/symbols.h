/* SPDX-License-Identifier: MIT */
/* Names the functions and call sites of a profile, from the ELF files that were loaded. */
#ifndef READ_SYMBOLS_H
#define READ_SYMBOLS_H

#include "profile/profile.h"

void profile_name_code(struct profile *profile);

#endif
