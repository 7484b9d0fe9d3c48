/* SPDX-License-Identifier: MIT */
/* Helpers for sorted arrays. */
#ifndef PROFILE_SEARCH_H
#define PROFILE_SEARCH_H

#include <glib.h>
#include <stdint.h>

/* For a sort's comparison, to put the smaller first. A subtraction could overflow. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * How many elements have a key of at most limit. They are sorted by the uint64_t at key_offset.
 * GLib's binary search finds only exact matches.
 */
static inline guint count_up_to(GArray *array, size_t key_offset, uint64_t limit)
{
	size_t size = g_array_get_element_size(array);
	guint low = 0, high = array->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (G_STRUCT_MEMBER(uint64_t, array->data + middle * size, key_offset) <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#endif
