/* SPDX-License-Identifier: MIT */
/* The quick path of a thread that has a digest: a function for each of the frequent events. */
#ifndef TRACER_QUICK_DIGEST_H
#define TRACER_QUICK_DIGEST_H

#include "tracer/state.h"

/* clang-format off */
#define FOR_EACH_SPAN_EVENT(X) \
	X(EVENT_FUNCTION_ENTRY) X(EVENT_FUNCTION_EXIT) \
	X(EVENT_REGION_BEGIN) X(EVENT_REGION_END) X(EVENT_REGION_TAG) \
	X(EVENT_CALL_ENTRY) X(EVENT_CALL_EXIT)
/* clang-format on */

#define DIGESTED(id)                                                                          \
	void digested_##id(uint64_t first, uint64_t second, uint64_t third, const char *text, \
			   size_t text_length, struct traced_thread *thread)
#define DECLARE_DIGESTED(id) DIGESTED(id);
FOR_EACH_SPAN_EVENT(DECLARE_DIGESTED)

/* The digest's put_steady. */
bool quick_digest_put(void *out, const struct event *event, uint64_t now);

#endif
