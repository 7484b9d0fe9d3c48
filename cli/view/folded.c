/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "view/export.h"
#include "view/words.h"

/* A semicolon would start another frame. */
static const char *frame_name(GHashTable *clean_names, const char *name)
{
	char *clean = g_hash_table_lookup(clean_names, name);

	if (!clean) {
		g_autofree char *shown = printable(name);
		GString *text = g_string_new(*shown ? shown : "(empty)");

		g_string_replace(text, ";", "\\x3b", 0);
		g_hash_table_insert(clean_names, (void *)name, clean = g_string_free(text, false));
	}
	return clean;
}

void export_folded(const struct stack_set *set, guint metric, FILE *out)
{
	g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
			      clean_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GString) line = g_string_new("");
	g_autoptr(GList) lines = NULL;

	for (guint i = 0; i < set->stacks->len; i++) {
		const struct weighted_stack *stack = set->stacks->pdata[i];
		uint64_t *sum;

		if (!stack->weights[metric])
			continue;
		stack_names(stack, names);
		g_string_truncate(line, 0);
		for (guint depth = 0; depth < names->len; depth++)
			g_string_append(g_string_append(line, depth ? ";" : ""),
					frame_name(clean_names, names->pdata[depth]));
		sum = g_hash_table_lookup(sums, line->str);
		if (!sum)
			g_hash_table_insert(sums, g_strdup(line->str), sum = g_new0(uint64_t, 1));
		*sum += stack->weights[metric];
	}
	lines = g_list_sort(g_hash_table_get_keys(sums), (GCompareFunc)g_strcmp0);
	for (const GList *item = lines; item; item = item->next)
		fprintf(out, "%s %" PRIu64 "\n", (const char *)item->data,
			*(const uint64_t *)g_hash_table_lookup(sums, item->data));
}
