/* SPDX-License-Identifier: MIT */
/*
 * The file of a thread's software branches, in the machine's byte order. A branch is one basic
 * block's beginning followed by another's.
 */
#ifndef STORE_BRANCHES_H
#define STORE_BRANCHES_H

#include "store/summary.h"

#define BRANCHES_PREFIX ".branches-"
#define BRANCHES_MAGIC 0x6e617262 /* "bran" */
#define RECENT_BLOCKS 1024
#define EDGE_BITS 13
/* An edge is in one of this many places from its hash on. */
#define EDGE_PROBES 8
#define BRANCHES_FILE_SIZE (256 * KIB)

struct branch_edge {
	uint64_t from, to, count;
};

struct branches_file {
	uint32_t magic, format;
	uint32_t tid;
	uint32_t objects; /* as in a summary */
	char name[16];
	uint64_t uncounted; /* branches whose edges found no place */
	uint64_t first; /* the thread's first block. Earlier threads' edges are still counted. */
	uint64_t blocks;
	uint64_t recent[RECENT_BLOCKS]; /* block n is at n % RECENT_BLOCKS; 0 is a gap */
	struct branch_edge edges[(1 << EDGE_BITS) + EDGE_PROBES];
};

#endif
