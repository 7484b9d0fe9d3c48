/* SPDX-License-Identifier: MIT */
/* Disk space for a file that is written through a mapping. */
#ifndef STORE_BACKING_H
#define STORE_BACKING_H

#include "base/compiler.h"

/*
 * Gives the file real blocks up to size, so that a full disk is an error now and not SIGBUS later.
 * Needs a shield. Returns 0 or a negative errno.
 */
int file_back_for_mapping(int fd, uint64_t size);

#endif
