/* SPDX-License-Identifier: MIT */
/*
 * Passes on the events that the rules allow. With keep conditions in stream mode, a span's
 * beginning is held back until it, or a span inside it, has met one.
 */
#ifndef DIGEST_PASSAGE_H
#define DIGEST_PASSAGE_H

#include "digest/digest.h"

/* What goes into an event when it is passed on, however much later. */
struct moment_held {
	uint64_t tag;
	uint32_t breaks; /* since the moment before */
	uint32_t unused;
	/* The time and the counters, and then how much of each the tracer had used by then. */
	uint64_t words[];
};

struct passage {
	void *out;
	uint32_t breaks;
	struct sample own, own_written, written;
};

INLINE size_t moment_size(unsigned int counters)
{
	return sizeof(struct moment_held) + 2 * (1 + (size_t)counters) * sizeof(uint64_t);
}

/* event is NULL for a span that is abandoned. gains are as in a row, and unknown where gaps says.
 */
void passage_end(struct digest *digest, struct summary_frame *frame, const struct event *event,
		 const uint64_t *gains, uint32_t gaps);

/* For an event of the tracer's own, after its stretch has been charged. */
void passage_notice(struct digest *digest, const struct event *event, const struct sample *sample);

#endif
