/* SPDX-License-Identifier: MIT */
/* Adds up the hardware's branches, which come too fast to be written one by one. */
#ifndef SAMPLE_BRANCHES_H
#define SAMPLE_BRANCHES_H

#include "kernel/branch_source.h"
#include "sample/stream.h"
#include "sample/tasks.h"

struct branch_tally {
	struct tasks *tasks;
	struct sample_stream *stream;
	bool per_cpu;
	enum branch_facility facility;
	struct branches *branches;
};

void branch_tally_init(struct branch_tally *tally, struct tasks *tasks,
		       struct sample_stream *stream, bool per_cpu);
void branch_tally_take(struct branch_tally *tally, const struct kernel_record *record,
		       enum branch_facility facility);

/* Writes all that has come since the last time. */
void branch_tally_write(struct branch_tally *tally);
void branch_tally_clear(struct branch_tally *tally);

#endif
