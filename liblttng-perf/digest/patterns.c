/* SPDX-License-Identifier: MIT */
#include "digest/patterns.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/borrow.h"
#include "base/sys.h"
#include "store/backing.h"

#define SYMBOL_NAME_MAX 512

/* With * and ?. fnmatch() may allocate. */
static bool matches(const char *pattern, const char *end, const char *name)
{
	const char *after_star = NULL, *resume = NULL;

	while (*name) {
		if (pattern < end && *pattern == '*') {
			after_star = ++pattern;
			resume = name;
		} else if (pattern < end && (*pattern == '?' || *pattern == *name)) {
			pattern++;
			name++;
		} else if (after_star) {
			pattern = after_star;
			name = ++resume;
		} else {
			return false;
		}
	}
	while (pattern < end && *pattern == '*')
		pattern++;
	return pattern == end;
}

static bool any_matches(const char *list, const char *name)
{
	while (*(list += strspn(list, TEXT_SPACES ","))) {
		const char *next = list + strcspn(list, ","), *end = next;

		while (strchr(TEXT_SPACES, end[-1]))
			end--;
		if (matches(list, end, name))
			return true;
		list = next;
	}
	return false;
}

bool patterns_exclude_name(const struct settings *settings, const char *name)
{
	return (settings->include && !any_matches(settings->include, name)) ||
	       (settings->exclude && any_matches(settings->exclude, name));
}

/* Of a C++ name, only its scopes and its own name, as far as the first template argument. */
static void add_plain_name(struct text *out, const char *symbol, size_t length)
{
	const char *at = symbol + 2, *end = symbol + length, *last = "";
	bool nested = *at == 'N';
	int last_length = 0;

	if (length < 3 || memcmp(symbol, "_Z", 2) != 0) {
		text_add(out, symbol, length);
		return;
	}
	at += strspn(at, "NKLVRO");
	if (*at == 'S') {
		text_printf(out, "std");
		at += 1 + !!at[1];
	}
	do {
		char *part;
		size_t size = strtoul(at += *at == 'L', &part, 10);

		if (size && size <= (size_t)(end - part)) {
			last = part;
			last_length = (int)size;
		} else if (*at != 'C' && *at != 'D') {
			return;
		}
		text_printf(out, "%s%s%.*s", out->length ? "::" : "", *at == 'D' ? "~" : "",
			    last_length, last);
		at = last == part ? part + size : end;
	} while (nested && at < end);
}

struct look_up {
	const char *path;
	uint64_t address;
	struct text name;
};

static bool fits(uint64_t offset, uint64_t length, size_t size)
{
	return offset <= size && length <= size - offset;
}

static void search_table(struct look_up *look_up, const char *file, const ElfW(Shdr) * table,
			 const ElfW(Shdr) * strings)
{
	const ElfW(Sym) *symbol = (const void *)(file + table->sh_offset);

	for (size_t left = table->sh_size / sizeof(*symbol); left && !look_up->name.length;
	     left--, symbol++) {
		const char *name = file + strings->sh_offset + symbol->st_name;

		if (symbol->st_value == look_up->address &&
		    ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    symbol->st_name < strings->sh_size &&
		    memchr(name, '\0', strings->sh_size - symbol->st_name))
			add_plain_name(&look_up->name, name, strcspn(name, "."));
	}
}

static void search_file(struct look_up *look_up, const char *file, size_t size)
{
	const ElfW(Ehdr) *header = (const void *)file;
	const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);

	if (!fits(header->e_shoff, header->e_shnum * sizeof(*sections), size))
		return;
	for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++)
		if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
		    table->sh_link < header->e_shnum &&
		    fits(table->sh_offset, table->sh_size, size) &&
		    fits(sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size,
			 size))
			search_table(look_up, file, table, &sections[table->sh_link]);
}

static int find_symbol(void *argument)
{
	struct look_up *look_up = argument;
	long fd = sys(SYS_openat, AT_FDCWD, look_up->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	size_t size = fd < 0 ? 0 : file_size((int)fd);
	void *file = NULL;

	if (fd < 0)
		return (int)fd;
	if (size >= sizeof(ElfW(Ehdr)))
		sys_map(&file, size, PROT_READ, MAP_PRIVATE, (int)fd);
	sys(SYS_close, fd);
	if (file) {
		search_file(look_up, file, size);
		sys_unmap(file, size);
	}
	return 0;
}

bool patterns_exclude_function(const struct settings *settings, const struct summary_object *object,
			       uint64_t address)
{
	char name[SYMBOL_NAME_MAX];
	struct look_up look_up = { .name = TEXT_IN(name) };

	if (!settings->include && !settings->exclude)
		return false;
	if (object) {
		look_up.path = object->text + strlen(object->text) + 1;
		look_up.address = address - object->numbers[0];
		with_descriptors(find_symbol, &look_up, -1);
	}
	return patterns_exclude_name(settings, name);
}
