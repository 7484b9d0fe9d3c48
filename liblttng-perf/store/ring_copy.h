/* SPDX-License-Identifier: MIT */
/* A private copy of a ring's file, whose writer may be running. It is safe in signal handlers. */
#ifndef STORE_RING_COPY_H
#define STORE_RING_COPY_H

#include "store/ring_file.h"

/*
 * Every whole record of the copy is in a closed packet. NULL if the file is no ring: with *blank
 * set if its process never finished creating it.
 */
struct ring_file *ring_copy_new(int fd, bool *blank);
void ring_copy_free(struct ring_file *copy);

#endif
