/* SPDX-License-Identifier: MIT */
#include "lttng/graph.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_value, bt_value_put_ref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_graph, bt_graph_put_ref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_query_executor, bt_query_executor_put_ref)

struct consumer {
	void (*take)(const bt_message *message, void *argument);
	void *argument;
};

static const bt_component_class_source *ctf_source;
static const bt_component_class_filter *muxer;

static bool load_plugins(void)
{
	static const bt_plugin *ctf, *utils;

	if (!ctf && !bt_plugin_find("ctf", true, false, true, true, false, &ctf))
		ctf_source = bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs");
	if (!utils && !bt_plugin_find("utils", true, false, true, true, false, &utils))
		muxer = bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer");
	bt_current_thread_clear_error();
	return ctf_source && muxer;
}

/* The trace's UUID, or the path if it has none. */
static char *group_of(const char *folder)
{
	g_autoptr(bt_value) question = bt_value_map_create();
	g_autoptr(bt_query_executor) query = NULL;
	const bt_value *answer = NULL, *group = NULL;
	char *name;

	bt_value_map_insert_string_entry(question, "type", "directory");
	bt_value_map_insert_string_entry(question, "input", folder);
	if (load_plugins())
		query = bt_query_executor_create(
			bt_component_class_source_as_component_class_const(ctf_source),
			"babeltrace.support-info", question);
	if (query && !bt_query_executor_query(query, &answer) && bt_value_is_map(answer))
		group = bt_value_map_borrow_entry_value_const(answer, "group");
	bt_current_thread_clear_error();
	name = g_strdup(group && bt_value_is_string(group) ? bt_value_string_get(group) : folder);
	bt_value_put_ref(answer);
	return name;
}

GPtrArray *graph_group(const GPtrArray *folders)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < folders->len; i++) {
		char *name = group_of(folders->pdata[i]);
		GPtrArray *group = g_hash_table_lookup(index, name);

		if (!group)
			g_ptr_array_add(groups, group = g_ptr_array_new());
		g_hash_table_insert(index, name, group);
		g_ptr_array_add(group, folders->pdata[i]);
	}
	return groups;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *messages,
								  void *argument)
{
	const struct consumer *consumer = argument;
	bt_message_array_const batch;
	uint64_t count = 0;
	bt_message_iterator_next_status status = bt_message_iterator_next(messages, &batch, &count);

	for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
		consumer->take(batch[i], consumer->argument);
		bt_message_put_ref(batch[i]);
	}
	/* libbabeltrace2 gives a status the same number in all its enumerations. */
	return (bt_graph_simple_sink_component_consume_func_status)status;
}

static bool connect_all(bt_graph *graph, const GPtrArray *folders, struct consumer *consumer)
{
	g_autoptr(bt_value) parameters = bt_value_map_create();
	const bt_component_source *source;
	const bt_component_filter *merger;
	const bt_component_sink *sink;
	bt_value *inputs;

	bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);
	for (guint i = 0; i < folders->len; i++)
		bt_value_array_append_string_element(inputs, folders->pdata[i]);
	if (bt_graph_add_source_component(graph, ctf_source, "source", parameters,
					  BT_LOGGING_LEVEL_NONE, &source) ||
	    bt_graph_add_filter_component(graph, muxer, "muxer", NULL, BT_LOGGING_LEVEL_NONE,
					  &merger) ||
	    bt_graph_add_simple_sink_component(graph, "sink", NULL, consume, NULL, consumer, &sink))
		return false;
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
		if (bt_graph_connect_ports(
			    graph, bt_component_source_borrow_output_port_by_index_const(source, i),
			    bt_component_filter_borrow_input_port_by_index_const(merger, i), NULL))
			return false;
	return !bt_graph_connect_ports(
		graph, bt_component_filter_borrow_output_port_by_index_const(merger, 0),
		bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL);
}

static char *take_error(void)
{
	const bt_error *error = bt_current_thread_take_error();
	char *cause = g_strdup(
		error && bt_error_get_cause_count(error)
			? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0))
			: "libbabeltrace2 gives no reason");

	if (error)
		bt_error_release(error);
	return cause;
}

char *graph_run(const GPtrArray *folders, void (*take)(const bt_message *message, void *argument),
		void *argument)
{
	struct consumer consumer = { take, argument };
	g_autoptr(bt_graph) graph = NULL;

	if (!load_plugins())
		return g_strdup("libbabeltrace2's ctf and utils plugins are missing; install them");
	graph = bt_graph_create(0);
	return connect_all(graph, folders, &consumer) && !bt_graph_run(graph) ? NULL : take_error();
}
