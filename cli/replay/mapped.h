/* SPDX-License-Identifier: MIT */
/* The objects that a process has loaded, and which of them holds an address. */
#ifndef REPLAY_MAPPED_H
#define REPLAY_MAPPED_H

#include "profile/profile.h"
#include "store/events.h"

struct mapped_object {
	uint64_t start, end, base;
	const struct profile_object *object;
};

/* From an EVENT_OBJECT. */
struct mapped_object mapped_object_of(struct profile *profile, const struct event *event);

/* Drops those that it overlaps, which have been unloaded. */
void mapped_objects_add(GArray *objects, const struct mapped_object *added);

/* By the first of the objects that holds it. */
struct code_place place_among(const GArray *objects, uint64_t address);

#endif
