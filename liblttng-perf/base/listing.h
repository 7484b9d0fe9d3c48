/* SPDX-License-Identifier: MIT */
/* Lists a folder without opendir(), which allocates. */
#ifndef BASE_LISTING_H
#define BASE_LISTING_H

/*
 * Needs a shield. Calls visit with a descriptor of the folder and each name in it, until one call
 * returns an error.
 */
int for_each_name(int dir, const char *path,
		  int (*visit)(int folder, const char *name, void *argument), void *argument);

#endif
