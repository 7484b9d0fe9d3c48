/* SPDX-License-Identifier: MIT */
#include "store/metadata.h"

#include "config.h"
#include "store/calls.h"

/* Trace Compass knows text metadata only by this first line. */
static const char preamble[] =
	"/* CTF 1.8 */\n"
	"\n"
	"typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; } := uint16_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; base = 16; } := hex16_t;\n"
	"typealias integer { size = 48; align = 8; signed = false; base = 16; } := hex48_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; base = 16; } := hex64_t;\n"
	"\n"
	"trace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n"
	"\tbyte_order = le;\n"
	"\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n"
	"};\n"
	"\n";

/* What follows the clock. */
static const char stream_class[] =
	"typealias integer { size = 24; align = 8; map = clock.monotonic.value; } := time24_t;\n"
	"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64_t;\n"
	"\n"
	"stream {\n"
	"\tid = 0;\n"
	"\tpacket.context := struct {\n"
	"\t\ttime64_t timestamp_begin;\n"
	"\t\ttime64_t timestamp_end;\n"
	"\t\tuint64_t content_size;\n"
	"\t\tuint64_t packet_size;\n"
	"\t\tuint64_t events_discarded;\n"
	"\t\tuint32_t vpid;\n"
	"\t\tuint32_t vtid;\n"
	"\t\tinteger { size = 8; align = 8; encoding = UTF8; } procname[16];\n"
	"\t};\n"
	"\tevent.header := struct {\n"
	"\t\tenum : uint8_t { compact = 0 ... 127, wide = 128 ... 255 } id;\n"
	"\t\tvariant <id> {\n"
	"\t\t\tstruct { time24_t timestamp; } compact;\n"
	"\t\t\tstruct { time64_t timestamp; } wide;\n"
	"\t\t} v;\n"
	"\t};\n"
	"};\n\n";

/* Ends an assignment. Octal escapes keep any name inside its quotes and on its line. */
static void add_quoted(struct text *out, const char *string)
{
	text_printf(out, " = \"");
	for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
		if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			text_printf(out, "\\%d%d%d", *at >> 6, *at >> 3 & 7, *at & 7);
		else
			text_printf(out, "%c", *at);
	}
	text_printf(out, "\";\n");
}

void metadata_begin(const struct trace_description *trace, struct text *out)
{
	uint64_t offset = (uint64_t)(trace->realtime_offset > 0 ? trace->realtime_offset : 0);

	text_add(out, preamble, sizeof(preamble) - 1);
	text_printf(out,
		    "clock {\n\tname = \"monotonic\";\n\tdescription = \"CLOCK_MONOTONIC\";\n"
		    "\tfreq = 1000000000;\n\tprecision = 10000;\n\tabsolute = true;\n"
		    "\toffset_s = %llu;\n\toffset = %llu;\n};\n\n",
		    (unsigned long long)(offset / SECOND), (unsigned long long)(offset % SECOND));
	text_add(out, stream_class, sizeof(stream_class) - 1);
	text_printf(
		out,
		"env {\n\ttracer_name = \"lttng-perf\";\n\ttracer_version = \"%s\";\n"
		"\tformat_version = %d;\n\tvpid = %d;\n\trealtime_offset_ns = %lld;\n\thostname",
		PACKAGE_VERSION, TRACE_FORMAT, trace->pid, (long long)trace->realtime_offset);
	add_quoted(out, trace->host);
	text_printf(out, "\tprocname");
	add_quoted(out, trace->program);
}

static void end_environment(const struct trace_description *trace, struct text *out)
{
	if (trace->max_size != UINT64_MAX)
		text_printf(out, "\tmax_size = %llu;\n", (unsigned long long)trace->max_size);
	text_printf(out, "\tmode");
	add_quoted(out, trace->mode);
	text_printf(out, "\tfilter");
	add_quoted(out, trace->filter);
	text_printf(out, "\tbranches");
	add_quoted(out, trace->branches);
	text_printf(out, "\tcounter_count = %u;\n", trace->layout->count);
	for (unsigned int i = 0; i < trace->layout->count; i++) {
		text_printf(out, "\tcounter_%u_width = %d;\n\tcounter_%u_name", i,
			    trace->layout->widths[i], i);
		add_quoted(out, trace->counter_names[i]);
	}
	text_printf(out, "};\n\n");
}

void metadata_field_name(const char *const *counters, unsigned int index,
			 char name[FIELD_NAME_SIZE])
{
	char own[IDENTIFIER_SIZE], other[IDENTIFIER_SIZE];
	struct text text = text_in(name, FIELD_NAME_SIZE);
	bool taken = false;

	text_identifier(counters[index], own);
	for (unsigned int i = 0; i < index; i++) {
		text_identifier(counters[i], other);
		taken |= !strcmp(own, other);
	}
	text_printf(&text, "%s", own);
	if (taken) /* in capitals, which no other name has */
		text_printf(&text, "_N%u", index);
}

/* Readers drop one leading underscore, which keeps a name from being taken for a keyword. */
static void add_counter_field(const struct trace_description *trace, unsigned int index, int bits,
			      struct text *out)
{
	char name[FIELD_NAME_SIZE];

	metadata_field_name(trace->counter_names, index, name);
	text_printf(out, "\t\tinteger { size = %d; align = 8; signed = true; } _%s;\n", bits, name);
}

static void add_counters(const struct trace_description *trace, bool wide, struct text *out)
{
	text_printf(out, "struct %s_counters {\n\tstruct {\n", wide ? "wide" : "compact");
	for (unsigned int i = 0; i < trace->layout->count; i++)
		add_counter_field(trace, i, wide ? 64 : 8 * trace->layout->widths[i], out);
	text_printf(out, "\t} %s;\n};\n\n", wide ? "total" : "gained");
}

static const char *type_name(enum number_type type, bool wide)
{
	static const char *const names[] = {
		[NUMBER_U16] = "uint16_t",  [NUMBER_U32] = "uint32_t", [NUMBER_U64] = "uint64_t",
		[NUMBER_FRAME] = "hex16_t", [NUMBER_CALL] = "call_t",
	};

	if (type == NUMBER_ADDRESS || type == NUMBER_CODE)
		return wide ? "hex64_t" : "hex48_t";
	return names[type];
}

static void add_event(enum event_id id, unsigned int form, struct text *out)
{
	bool wide = form == RECORD_WIDE;
	const struct event_type *type = &event_types[id];

	text_printf(out, "event {\n\tname = \"lttng_perf:%s\";\n\tid = %u;\n\tstream_id = 0;\n",
		    type->name, id | form);
	if (form != RECORD_STEADY)
		text_printf(out, "\tcontext := struct %s_counters;\n", wide ? "wide" : "compact");
	text_printf(out, "\tfields := struct {");
	for (size_t i = 0; i < EVENT_NUMBERS_MAX && type->numbers[i].name; i++)
		text_printf(out, " %s _%s;", type_name(type->numbers[i].type, wide),
			    type->numbers[i].name);
	for (size_t i = 0; i < EVENT_STRINGS_MAX && type->strings[i]; i++)
		text_printf(out, " string _%s;", type->strings[i]);
	text_printf(out, " };\n};\n");
}

void metadata_write(const struct trace_description *trace, struct text *out)
{
	metadata_begin(trace, out);
	end_environment(trace, out);
	add_counters(trace, false, out);
	add_counters(trace, true, out);

	text_printf(out, "typealias enum : uint16_t {");
	for (size_t call = 0; call < CALL_COUNT; call++)
		text_printf(out, "%s\"%s\",", call % 5 ? " " : "\n\t", call_types[call].name);
	text_printf(out, "\n} := call_t;\n\n");

	for (size_t id = 0; id < EVENT_COUNT; id++) {
		add_event(id, 0, out);
		if (may_be_steady(id))
			add_event(id, RECORD_STEADY, out);
		add_event(id, RECORD_WIDE, out);
	}
}
