/* SPDX-License-Identifier: MIT */
/* The provider's probes. Link this into the program, or build it as a library to load later. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "provider.h"
