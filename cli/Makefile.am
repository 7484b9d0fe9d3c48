include $(top_srcdir)/common.am

AM_CPPFLAGS += $(CLI_CFLAGS) $(BABELTRACE_CFLAGS) -D_FILE_OFFSET_BITS=64 -DLIBDIR='"$(libdir)"'

# All but the commands, which the unit tests and the fuzzers also use.
noinst_LTLIBRARIES = libreport.la
libreport_la_SOURCES = \
	profile/histogram.c profile/histogram.h profile/measure.c profile/measure.h \
	profile/order.c profile/order.h profile/profile.c profile/profile.h profile/stack.c \
	profile/stack.h read/folders.c read/folders.h read/header.c read/header.h read/packets.c \
	read/packets.h read/replay.c read/replay.h read/rings.c read/rings.h read/spool.c \
	read/spool.h read/symbols.c read/symbols.h read/trace.c read/trace.h view/csv.c \
	view/grid.c view/grid.h view/json.c view/table.c view/view.h view/words.c view/words.h
BABELTRACE_READER = \
	lttng/classes.c lttng/classes.h lttng/convert.c lttng/convert.h lttng/graph.c \
	lttng/graph.h lttng/sorter.c lttng/sorter.h lttng/streams.c lttng/streams.h
if HAVE_BABELTRACE
libreport_la_SOURCES += $(BABELTRACE_READER)
endif
libreport_la_LIBADD = ../liblttng-perf/libfoundation.la $(CLI_LIBS) $(BABELTRACE_LIBS) -lstdc++

bin_PROGRAMS = lttng-perf
lttng_perf_SOURCES = \
	main.c command/child.c command/child.h command/command.c command/command.h \
	command/doctor.c command/list.c command/planted.c command/planted.h command/preload.c \
	command/preload.h command/record.c command/recorder.c command/recorder.h command/recover.c \
	command/report.c
lttng_perf_LDADD = libreport.la
