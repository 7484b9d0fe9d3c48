/* SPDX-License-Identifier: MIT */
/*
 * Samples other processes into a folder of their trace. It always runs outside them: in `record`,
 * or in a helper that the library starts.
 */
#ifndef SAMPLE_SAMPLER_H
#define SAMPLE_SAMPLER_H

#include "sample/cpus.h"

struct sampler;

/*
 * The plan says whom to sample, and the settings what. NULL if that is nothing. Each thing that
 * cannot be sampled is a line in problems.
 */
struct sampler *sampler_open(const struct sample_plan *plan, const struct settings *settings,
			     const char *trace, struct text *problems);

/* Returns once the sampled processes have ended, or after sampler_stop() from another thread. */
void sampler_run(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

/* Completes the trace, or removes it if problems is NULL. Frees the sampler. */
void sampler_close(struct sampler *sampler, struct text *problems);

#endif
