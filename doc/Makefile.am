dist_man_MANS = man/lttng-perf.1 man/lttng-perf.7 \
	man/lttng_perf_context_create.3 man/lttng_perf_region_begin.3 \
	man/lttng_perf_context_count.3 man/lttng_perf_context_describe.3 \
	man/lttng_perf_context_destroy.3 man/lttng_perf_context_read.3 \
	man/lttng_perf_region_end.3 man/lttng_perf_region_tag.3 man/LTTNG_PERF_SCOPE.3 \
	man/lttng_perf_field.3 man/lttng_perf_field_named.3 man/lttng_perf_default_fields.3 \
	man/lttng_perf_counter_read.3 man/lttng_perf_counter_prepare.3

dist_doc_DATA = architecture.md counters.md performance.md report.md safety.md testing.md \
	lttng.md trace-format.md

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/counters.c examples/inserts.sql examples/requests.c \
	examples/provider.c examples/provider.h examples/provider-user.c
