/* SPDX-License-Identifier: MIT */
/* Event names from libpfm4, which is loaded at the first such name. Not for signal handlers. */
#ifndef COUNTER_PFM_H
#define COUNTER_PFM_H

#include "kernel/event_code.h"

/* -ENOENT if libpfm4 does not know the name on this CPU; -ELIBACC if it cannot be loaded. */
int pfm_encode(const char *name, struct event_code *code);

#endif
