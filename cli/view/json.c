/* SPDX-License-Identifier: MIT */
#include <json.h>

#include "view/view.h"
#include "view/words.h"

#define JSON_FORMAT 1

struct document {
	const struct profile *profile;
	GArray *ratios;
};

static json_object *text(const char *string)
{
	g_autofree char *valid = string ? g_utf8_make_valid(string, -1) : NULL;

	return valid ? json_object_new_string(valid) : NULL;
}

static void put(json_object *object, const char *key, json_object *value)
{
	g_autofree char *valid = g_utf8_make_valid(key, -1);

	json_object_object_add(object, valid, value);
}

static json_object *put_new(json_object *object, const char *key, json_object *container)
{
	put(object, key, container);
	return container;
}

static json_object *number(struct amount amount)
{
	return amount.state == AMOUNT_KNOWN ? json_object_new_uint64(amount.value) : NULL;
}

static json_object *decimal(double value)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	return json_object_new_double_s(value,
					g_ascii_formatd(digits, sizeof(digits), "%.6g", value));
}

static json_object *ratio_of(const struct ratio *ratio, const struct amounts *amounts)
{
	double value;

	return ratio_value(ratio, amounts, &value) ? decimal(value) : NULL;
}

static json_object *describe_counter(const struct profile_counter *counter)
{
	struct counter_verdict verdict = counter_verdict(counter);
	json_object *object = json_object_new_object();

	put(object, "name", text(counter->name));
	put(object, "available", json_object_new_boolean(verdict.available));
	put(object, "source", text(counter_source_name(verdict.source)));
	put(object, "scope", verdict.source ? text(counter_scope_name(verdict.scope)) : NULL);
	put(object, "estimated", json_object_new_boolean(verdict.estimated));
	put(object, "coverage", verdict.available ? decimal(verdict.coverage) : NULL);
	put(object, "note", text(verdict.note));
	g_free(verdict.note);
	return object;
}

static void put_amounts(const struct document *document, json_object *object,
			const struct amounts *amounts)
{
	const struct profile *profile = document->profile;
	struct time_split split = split_time(profile, amounts);
	json_object *counters, *derived, *partial = NULL;

	put(object, "duration_ns", number(amounts->of[WALL]));
	put(object, "cpu_ns", number(split.cpu));
	put(object, "blocked_ns", number(split.blocked));
	put(object, "preempted_ns", number(split.preempted));
	counters = put_new(object, "counters", json_object_new_object());
	for (unsigned int column = WALL + 1; column < profile->columns; column++) {
		put(counters, profile->counters[column].name, number(amounts->of[column]));
		if (amounts->of[column].state != AMOUNT_AT_LEAST)
			continue;
		partial = partial ? partial : put_new(object, "at_least", json_object_new_object());
		put(partial, profile->counters[column].name,
		    json_object_new_uint64(amounts->of[column].value));
	}
	derived =
		document->ratios->len ? put_new(object, "derived", json_object_new_object()) : NULL;
	for (guint i = 0; i < document->ratios->len; i++) {
		const struct ratio *ratio = &g_array_index(document->ratios, struct ratio, i);

		put(derived, ratio->name, ratio_of(ratio, amounts));
	}
}

static void put_owner(json_object *object, struct row_owner owner)
{
	if (owner.host)
		put(object, "host", text(owner.host));
	if (owner.process) {
		put(object, "pid", json_object_new_int(owner.process->pid));
		put(object, "program", text(owner.process->program));
	}
	if (owner.thread)
		put(object, "tid", json_object_new_int(owner.thread->tid));
}

static json_object *describe_thread(const struct document *document,
				    const struct profile_thread *thread)
{
	struct amounts amounts = amounts_of_thread(document->profile, thread);
	json_object *object = json_object_new_object();

	put_owner(object, (struct row_owner){ thread->process->host, thread->process, thread });
	put(object, "name", text(thread->name));
	put(object, "complete", json_object_new_boolean(thread->complete));
	put(object, "tracer_ns", json_object_new_uint64(thread->tracer_time));
	put_amounts(document, object, &amounts);
	return object;
}

static json_object *pair(json_object *total, json_object *self)
{
	json_object *object = json_object_new_object();

	put(object, "total", total);
	put(object, "self", self);
	return object;
}

static json_object *describe_tally(const struct tally *tally, struct amount total,
				   struct amount self)
{
	json_object *object = pair(number(total), number(self));

	if (total.state == AMOUNT_AT_LEAST || self.state == AMOUNT_AT_LEAST) {
		put(object, "unmeasured", json_object_new_uint64(tally->unmeasured));
		put(object, "at_least",
		    pair(json_object_new_uint64(total.value), json_object_new_uint64(self.value)));
	}
	return object;
}

static json_object *describe_span(const struct document *document, const struct span *span)
{
	const struct profile *profile = document->profile;
	struct amounts total = amounts_of_total(profile, span),
		       self = amounts_of_self(profile, span);
	struct row_owner owner = owner_of(profile, span);
	json_object *object = json_object_new_object(), *part;

	put(object, "kind", text(span_kind_name(span->key.subject->kind)));
	put(object, "name", text(span->key.subject->name));
	put_owner(object, owner);
	if (owner.thread)
		put(object, "thread", text(owner.thread->name));
	put(object, "caller", text(span->caller.function));
	put(object, "location", *location_of(span) ? text(location_of(span)) : NULL);
	put(object, "count", json_object_new_uint64(span->count));
	put(object, "unfinished", json_object_new_uint64(span->unfinished));

	part = put_new(object, "duration_ns", pair(number(total.of[WALL]), number(self.of[WALL])));
	put(part, "p50", number(span_percentile(span, 50)));
	put(part, "p99", number(span_percentile(span, 99)));
	put(part, "max", number(span_percentile(span, 100)));
	part = put_new(object, "counters", json_object_new_object());
	for (unsigned int column = WALL + 1; column < profile->columns; column++)
		put(part, profile->counters[column].name,
		    describe_tally(&span->tallies[column], total.of[column], self.of[column]));
	part = document->ratios->len ? put_new(object, "derived", json_object_new_object()) : NULL;
	for (guint i = 0; i < document->ratios->len; i++) {
		const struct ratio *ratio = &g_array_index(document->ratios, struct ratio, i);

		put(part, ratio->name, pair(ratio_of(ratio, &total), ratio_of(ratio, &self)));
	}
	return object;
}

static void put_summary(const struct profile *profile, json_object *root)
{
	struct overhead overhead = profile_overhead(profile);
	json_object *part;

	put(root, "format", json_object_new_int(JSON_FORMAT));
	put(root, "events", json_object_new_uint64(profile->events));
	put(root, "lost_events", json_object_new_uint64(profile->lost_events));
	part = put_new(root, "overhead", json_object_new_object());
	put(part, "per_event_ns", profile->event_cost > 0 ? decimal(profile->event_cost) : NULL);
	put(part, "events_ns", number(overhead.events));
	put(part, "tracer_ns", json_object_new_uint64(overhead.writing));
	part = put_new(root, "problems", json_object_new_array());
	for (guint i = 0; i < profile->problems->len; i++)
		json_object_array_add(part, text(profile->problems->pdata[i]));
}

void view_json(const struct profile *profile, FILE *out)
{
	g_autoptr(GArray) ratios = profile_ratios(profile);
	const struct document document = { profile, ratios };
	struct amounts outside = amounts_none(profile);
	json_object *root = json_object_new_object(), *list;

	put_summary(profile, root);
	list = put_new(root, "counters", json_object_new_array());
	for (unsigned int column = WALL + 1; column < profile->columns; column++)
		json_object_array_add(list, describe_counter(&profile->counters[column]));
	list = put_new(root, "threads", json_object_new_array());
	for (guint i = 0; i < profile->threads->len; i++)
		json_object_array_add(list, describe_thread(&document, profile->threads->pdata[i]));
	list = put_new(root, "spans", json_object_new_array());
	for (guint i = 0; i < profile->spans->len; i++) {
		const struct span *span = profile->spans->pdata[i];
		struct amounts self = amounts_of_self(profile, span);

		if (span->key.subject->kind == KIND_UNATTRIBUTED)
			amounts_add(profile, &outside, &self);
		else
			json_object_array_add(list, describe_span(&document, span));
	}
	put_amounts(&document, put_new(root, "unattributed", json_object_new_object()), &outside);

	fprintf(out, "%s\n",
		json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY |
							     JSON_C_TO_STRING_SPACED |
							     JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}
