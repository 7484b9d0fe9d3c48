/* SPDX-License-Identifier: MIT */
#include "command/preload.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "command/command.h"

char *library_path(const char *name)
{
	static const char *const folders[] = { "../liblttng-perf/.libs", LIBDIR_FROM_BINDIR,
					       "../lib", LIBDIR };
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *home = g_path_get_dirname(self ? self : "/");

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		g_autofree char *folder = g_canonicalize_filename(folders[i], home);
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (!access(path, R_OK))
			return g_steal_pointer(&path);
	}
	return NULL;
}

bool preload_library(const char *name)
{
	g_autofree char *library = library_path(name), *list = NULL;
	const char *others = g_getenv("LD_PRELOAD");

	if (!library) {
		complain("cannot find liblttng-perf in " LIBDIR
			 " or beside this program; run 'make install'");
		return false;
	}
	if (strpbrk(library, " :")) {
		complain("LD_PRELOAD cannot hold the space or colon in %s; install in a path "
			 "without one",
			 library);
		return false;
	}
	/* First, so that we see calls to a preloaded allocator; but a sanitizer must lead. */
	if (!others || !*others)
		list = g_strdup(library);
	else if (strstr(others, "san.so") || strstr(others, "libclang_rt."))
		list = g_strjoin(":", others, library, NULL);
	else
		list = g_strjoin(":", library, others, NULL);
	return g_setenv("LD_PRELOAD", list, true);
}

static const char *elf_obstacle(int fd)
{
	Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	const char *obstacle = NULL;
	size_t segments = 0;

	if (elf && elf_kind(elf) == ELF_K_ELF && !elf_getphdrnum(elf, &segments)) {
		bool dynamic = false;
		GElf_Phdr segment;

		for (size_t i = 0; i < segments; i++)
			dynamic |=
				gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_INTERP;
		if (!dynamic)
			obstacle = "it is statically linked; link it dynamically";
		else if (gelf_getclass(elf) != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
			obstacle = "it has another word size than the library; build the library "
				   "to match";
	}
	elf_end(elf);
	return obstacle;
}

const char *preload_obstacle(const char *program)
{
	g_autofree char *path = g_find_program_in_path(program);
	const char *obstacle;
	struct stat status;
	int fd;

	/* The loader itself looks static. */
	if (!path || g_str_has_prefix(basename(path), "ld-") || stat(path, &status) ||
	    !S_ISREG(status.st_mode))
		return NULL;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()))
		return "it is setuid or setgid; run it as its owner, or trace a copy without that "
		       "bit";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities; run it as root, or trace a copy without them";
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	obstacle = elf_obstacle(fd);
	close(fd);
	return obstacle;
}
