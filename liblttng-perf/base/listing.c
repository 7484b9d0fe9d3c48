/* SPDX-License-Identifier: MIT */
#include "base/listing.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/descriptor.h"
#include "base/sys.h"

int for_each_name(int dir, const char *path,
		  int (*visit)(int folder, const char *name, void *argument), void *argument)
{
	_Alignas(struct dirent64) char entries[512];
	struct descriptor folder;
	int error = descriptor_open(&folder, dir, path, O_RDONLY | O_DIRECTORY);
	long size;

	while (!error && (size = sys(SYS_getdents64, folder.fd, entries, sizeof(entries))) > 0) {
		for (long at = 0; !error && at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);

			error = visit(folder.fd, entry->d_name, argument);
			at += entry->d_reclen;
		}
	}
	descriptor_close(&folder);
	return error;
}
