/* SPDX-License-Identifier: MIT */
#include "profile/tuple.h"

#include <stdint.h>
#include <string.h>

static guint hash(const void *key)
{
	const struct tuple *tuple = key;
	uint64_t mixed = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(tuple->parts); i++)
		mixed = (mixed + (uintptr_t)tuple->parts[i]) * 0x9e3779b97f4a7c15;
	return (guint)(mixed >> 32);
}

static gboolean equal(const void *first, const void *second)
{
	return !memcmp(first, second, sizeof(struct tuple));
}

GHashTable *tuple_table_new(GDestroyNotify free_value)
{
	return g_hash_table_new_full(hash, equal, g_free, free_value);
}

void tuple_put(GHashTable *table, const struct tuple *key, void *value)
{
	g_hash_table_insert(table, g_memdup2(key, sizeof(*key)), value);
}

void *tuple_get(GHashTable *table, const struct tuple *key, size_t size)
{
	void *value = g_hash_table_lookup(table, key);

	if (!value)
		tuple_put(table, key, value = g_malloc0(size));
	return value;
}
