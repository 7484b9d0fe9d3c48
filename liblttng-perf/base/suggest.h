/* SPDX-License-Identifier: MIT */
/* Finds the valid word nearest to a mistyped one. */
#ifndef BASE_SUGGEST_H
#define BASE_SUGGEST_H

#include "base/text.h"

struct suggestion {
	const char *typed;
	char nearest[64];
	unsigned int distance; /* edits from typed to nearest */
};

struct suggestion suggestion_for(const char *typed);
void suggestion_offer(struct suggestion *suggestion, const char *valid);
/* The same, as a visitor for a list of names. */
void suggestion_visit(const char *valid, void *suggestion);
/* Adds a line such as: unknown counter 'cylces'; did you mean 'cycles'? */
void suggestion_explain(const struct suggestion *suggestion, const char *what, struct text *out);

#endif
