/* SPDX-License-Identifier: MIT */
/* Hash tables whose key is up to five pointers, compared as pointers. */
#ifndef PROFILE_TUPLE_H
#define PROFILE_TUPLE_H

#include <glib.h>

struct tuple {
	const void *parts[5];
};

#define TUPLE(...) (&(struct tuple){ { __VA_ARGS__ } })

GHashTable *tuple_table_new(GDestroyNotify free_value);
void tuple_put(GHashTable *table, const struct tuple *key, void *value);

/* Adds a zeroed value of this size if there is none. */
void *tuple_get(GHashTable *table, const struct tuple *key, size_t size);

#endif
