/* SPDX-License-Identifier: MIT */
#include "store/backing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>

#include "base/sys.h"

int file_back_for_mapping(int fd, uint64_t size)
{
	int flags = 0;

	if (size > sys_file_size_limit())
		return -EFBIG;
	/* Btrfs would need new blocks for each rewrite. Other file systems refuse the flag. */
	if (!sys(SYS_ioctl, fd, FS_IOC_GETFLAGS, &flags) &&
	    !(flags & (FS_NOCOW_FL | FS_EXTENT_FL))) {
		flags |= FS_NOCOW_FL;
		sys(SYS_ioctl, fd, FS_IOC_SETFLAGS, &flags);
	}
	return -posix_fallocate64(fd, 0, (off64_t)size);
}
