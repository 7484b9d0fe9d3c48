/* SPDX-License-Identifier: MIT */
#include "view/chrome.h"

#include <inttypes.h>

#include "profile/measure.h"
#include "view/json_parts.h"

/* A counter's track gets a point at most this often. */
#define TRACK_INTERVAL (100 * MICROSECOND)
#define PIDS_ON_A_HOST (1 << 22)
#define MICROSECONDS "%" PRIu64 ".%03u"
#define IN_MICROSECONDS(time) (time) / 1000, (unsigned int)((time) % 1000)

/* As a JSON string. The text must live as long as the export. */
static const char *quoted(const struct chrome_export *export, const char *text)
{
	char *known = g_hash_table_lookup(export->quoted, text);

	if (!known) {
		json_object *string = json_text(text);

		g_hash_table_insert(export->quoted, (void *)text,
				    known = g_strdup(json_object_to_json_string(string)));
		json_object_put(string);
	}
	return known;
}

/* Leaves the event open, after its ids. */
static void begin_event(struct chrome_export *export, char phase,
			const struct profile_thread *thread)
{
	guint host = GPOINTER_TO_UINT(g_hash_table_lookup(export->hosts, thread->process->host));
	uint64_t base;

	if (!host)
		g_hash_table_insert(export->hosts, (void *)thread->process->host,
				    GUINT_TO_POINTER(host = g_hash_table_size(export->hosts) + 1));
	base = (uint64_t)(host - 1) * PIDS_ON_A_HOST;
	fprintf(export->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64,
		export->written++ ? "," : "", phase, base + (uint32_t)thread->process->pid,
		base + (uint32_t)thread->tid);
}

static void write_span(struct observer *observer, const struct span_stack *stack,
		       const struct frame *frame, bool finished)
{
	struct chrome_export *export = (struct chrome_export *)observer;
	struct subject *subject = frame->span->key.subject;
	const char *separator = "";

	if (stack->now < export->from || frame->real_start > export->to)
		return;
	if (!subject->name)
		export->name_function(stack->profile, subject, export->argument);
	begin_event(export, 'X', stack->thread);
	fprintf(export->out,
		",\"cat\":\"%s\",\"name\":%s,\"ts\":" MICROSECONDS ",\"dur\":" MICROSECONDS
		",\"args\":{",
		span_kind_name(subject->kind), quoted(export, subject->name),
		IN_MICROSECONDS(frame->real_start),
		IN_MICROSECONDS(stack->now - frame->real_start));
	for (unsigned int column = WALL + 1; column < stack->profile->columns;
	     column++, separator = ",") {
		fprintf(export->out, "%s%s:", separator,
			quoted(export, stack->profile->counters[column].name));
		if (frame_gaps(stack, frame) & COLUMN_BIT(column))
			fputs("null", export->out);
		else
			fprintf(export->out, "%" PRIu64,
				excess_u64(stack->thread->totals[column], frame->base[column]));
	}
	if (frame->flags & IS_TAGGED)
		fprintf(export->out, "%s\"tag\":%" PRIu64, separator, frame->tag);
	if (!finished)
		fprintf(export->out, "%s\"unfinished\":true",
			frame->flags & IS_TAGGED ? "," : separator);
	fputs("}}", export->out);
}

static void write_tracks(struct observer *observer, const struct span_stack *stack, uint64_t from)
{
	struct chrome_export *export = (struct chrome_export *)observer;
	bool is_first = export->thread != stack->thread;

	(void)from;
	if (stack->now < export->from || stack->now > export->to ||
	    (!is_first && stack->now - export->tracked_at < TRACK_INTERVAL))
		return;
	export->thread = stack->thread;
	export->tracked_at = stack->now;
	for (unsigned int column = WALL + 1; column < stack->profile->columns; column++) {
		uint64_t total = stack->thread->totals[column];

		if (stack->silent & COLUMN_BIT(column) ||
		    (!is_first && total == export->tracks[column]))
			continue;
		export->tracks[column] = total;
		begin_event(export, 'C', stack->thread);
		fprintf(export->out,
			",\"name\":%s,\"id\":\"%d\",\"ts\":" MICROSECONDS
			",\"args\":{\"total\":%" PRIu64 "}}",
			quoted(export, stack->profile->counters[column].name), stack->thread->tid,
			IN_MICROSECONDS(stack->now), total);
	}
}

void chrome_start(struct chrome_export *export, struct profile *profile)
{
	export->observer = (struct observer){ write_tracks, write_span };
	export->quoted = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	export->hosts = g_hash_table_new(NULL, NULL);
	profile->observer = &export->observer;
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", export->out);
}

void chrome_finish(struct chrome_export *export, const struct profile *profile)
{
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < profile->threads->len; i++) {
		const struct profile_thread *thread = profile->threads->pdata[i];

		begin_event(export, 'M', thread);
		fprintf(export->out, ",\"name\":\"thread_name\",\"args\":{\"name\":%s}}",
			quoted(export, thread->name));
		if (!g_hash_table_add(named, (void *)thread->process))
			continue;
		begin_event(export, 'M', thread);
		fprintf(export->out, ",\"name\":\"process_name\",\"args\":{\"name\":%s}}",
			quoted(export, thread->process->program));
	}
	fputs("\n]}\n", export->out);
	g_hash_table_unref(export->quoted);
	g_hash_table_unref(export->hosts);
}
