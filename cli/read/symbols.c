/* SPDX-License-Identifier: MIT */
#include "read/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* From libstdc++, whose header is for C++ only. */
char *cxa_demangle(const char *name, char *buffer, size_t *size,
		   int *status) __asm__("__cxa_demangle");

struct symbol {
	uint64_t start, size;
	const char *name;
	bool global;
};

struct object_file {
	Dwfl *session;
	Dwfl_Module *module; /* NULL if the file cannot be used */
	GArray *symbols; /* by address: libdwfl's own look-up is a linear search */
};

static void free_object_file(void *argument)
{
	struct object_file *file = argument;

	dwfl_end(file->session);
	g_array_unref(file->symbols);
	g_free(file);
}

static bool build_id_matches(Dwfl_Module *module, const char *recorded)
{
	g_autoptr(GString) hex = g_string_new("");
	const unsigned char *bits;
	GElf_Addr address;
	int size = dwfl_module_build_id(module, &bits, &address);

	for (int i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", bits[i]);
	return !strcmp(hex->str, recorded) || !strcmp(recorded, BUILD_ID_UNKNOWN);
}

static int compare_symbols(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->global - b->global;
}

static void load_symbols(struct object_file *file)
{
	int count = dwfl_module_getsymtab(file->module);

	for (int i = 1; i < count; i++) {
		GElf_Sym entry;
		GElf_Addr address;
		GElf_Word section;
		const char *name = dwfl_module_getsym_info(file->module, i, &entry, &address,
							   &section, NULL, NULL);

		if (name && *name && section != SHN_UNDEF &&
		    GELF_ST_TYPE(entry.st_info) == STT_FUNC) {
			struct symbol symbol = { address, entry.st_size, name,
						 GELF_ST_BIND(entry.st_info) == STB_GLOBAL };

			g_array_append_val(file->symbols, symbol);
		}
	}
	g_array_sort(file->symbols, compare_symbols);
}

static struct object_file *open_object(struct profile *profile, const struct profile_object *object)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	struct object_file *file = g_new0(struct object_file, 1);
	struct stat status;
	int fd = -1;

	file->symbols = g_array_new(false, false, sizeof(struct symbol));
	file->session = dwfl_begin(&callbacks);
	/* The path comes from the trace, and opening a device or a pipe could block or worse. */
	if (!stat(object->path, &status) && S_ISREG(status.st_mode))
		fd = open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd >= 0 && !(file->module = dwfl_report_elf(file->session, object->path, object->path,
							fd, 0, true)))
		close(fd);
	dwfl_report_end(file->session, NULL, NULL);

	if (!file->module) {
		if (*object->path == '/')
			profile_problem(profile,
					"%s cannot be read, so its code is shown as offsets",
					object->path);
	} else if (!build_id_matches(file->module, object->build_id)) {
		profile_problem(profile,
				"%s has changed since the trace (another build id), so its code is "
				"shown as offsets",
				object->path);
		file->module = NULL;
	} else {
		load_symbols(file);
	}
	return file;
}

static const char *symbol_at(const struct object_file *file, uint64_t address)
{
	guint low = 0, high = file->symbols->len;
	const struct symbol *symbol;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(file->symbols, struct symbol, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	symbol = low ? &g_array_index(file->symbols, struct symbol, low - 1) : NULL;
	return symbol && address - symbol->start < MAX(symbol->size, 1) ? symbol->name : NULL;
}

/* Also turns address into the unit's own terms. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t *address)
{
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = dwfl_module_addrdie(module, *address, &bias);

	/* clang writes no .debug_aranges, which libdw's look-up depends on. */
	if (!unit || dwarf_haspc(unit, *address - bias) <= 0) {
		unit = NULL;
		while ((unit = dwfl_module_nextcu(module, unit, &bias)) &&
		       dwarf_haspc(unit, *address - bias) <= 0)
			;
	}
	*address -= bias;
	return unit;
}

static char *source_line(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	const char *path = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	int number;

	return path && !dwarf_lineno(line, &number)
		       ? g_strdup_printf("%s:%d", basename(path), number)
		       : NULL;
}

/* The function that the line belongs to, if that was inlined into the symbol. */
static const char *inlined_function(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &scopes);
	Dwarf_Attribute attribute;
	const char *name = NULL;

	for (int i = 0; !name && i < count; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		name = dwarf_formstring(
			dwarf_attr_integrate(&scopes[i], DW_AT_linkage_name, &attribute));
		name = name ? name : dwarf_diename(&scopes[i]);
	}
	free(scopes);
	return name;
}

static struct code_name name_place(struct profile *profile, GHashTable *files,
				   struct code_place place, bool is_call_site)
{
	g_autofree char *fallback = NULL, *line = NULL, *demangled = NULL;
	struct object_file *file;
	const char *symbol, *inlined = NULL;
	uint64_t address = place.offset;
	Dwarf_Die *unit;

	if (!place.object) {
		fallback = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", place.offset);
		return (struct code_name){ profile_string(profile, fallback), "" };
	}
	file = g_hash_table_lookup(files, place.object);
	if (!file) {
		file = open_object(profile, place.object);
		g_hash_table_insert(files, (void *)place.object, file);
	}
	fallback = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", basename(place.object->path),
				   place.offset);
	unit = file->module ? unit_at(file->module, &address) : NULL;
	if (unit) {
		line = source_line(unit, address);
		inlined = is_call_site ? inlined_function(unit, address) : NULL;
	}
	symbol = inlined ? inlined : symbol_at(file, place.offset);
	if (symbol && g_str_has_prefix(symbol, "_Z"))
		demangled = cxa_demangle(symbol, NULL, NULL, NULL);
	return (struct code_name){
		profile_string(profile, demangled ? demangled
					: symbol  ? symbol
						  : fallback),
		profile_string(profile, line ? line : basename(place.object->path)),
	};
}

/* Many regions can share one call site, and a search of the DWARF is slow. */
static struct code_name name_call_site(struct profile *profile, GHashTable *files,
				       GHashTable *sites, struct code_place place)
{
	struct code_name *name = g_hash_table_lookup(sites, &place);

	if (!name) {
		name = g_new(struct code_name, 1);
		*name = name_place(profile, files, place, true);
		g_hash_table_insert(sites, g_memdup2(&place, sizeof(place)), name);
	}
	return *name;
}

void profile_name_code(struct profile *profile)
{
	g_autoptr(GHashTable) files = g_hash_table_new_full(NULL, NULL, NULL, free_object_file);
	g_autoptr(GHashTable) sites =
		g_hash_table_new_full(code_place_hash, code_place_equal, g_free, g_free);

	/* libdw would ask those servers for each library, and wait for them. */
	g_unsetenv("DEBUGINFOD_URLS");
	for (guint i = 0; i < profile->spans->len; i++) {
		struct span *span = profile->spans->pdata[i];
		struct subject *subject = span->key.subject;

		if (subject->kind == KIND_FUNCTION && !subject->name) {
			struct code_name own = name_place(profile, files, subject->place, false);

			subject->name = own.function;
			subject->location = own.location;
		}
		if (profile->grouping == BY_CALLER && subject->kind != KIND_UNATTRIBUTED)
			span->caller = name_call_site(profile, files, sites, span->key.caller);
		else if (subject->kind != KIND_FUNCTION && span->slowest_caller.offset)
			span->caller = name_call_site(profile, files, sites, span->slowest_caller);
	}
}
