"""Children, daemons and exec; and what survives a process's death."""
import os
import signal
import subprocess
import time

from harness import CLI, CORE, Case, build, needs_perf


def program(*arguments):
    return (build("processes.c"), *arguments)


class Children(Case):
    @needs_perf
    def test_each_way_to_make_one(self):
        for way in ("fork", "_Fork", "raw", "clone", "vfork", "clone-vm", "posix_spawn"):
            for read in ("auto", "syscall") if way in ("fork", "raw") else ("auto",):
                with self.subTest(way=way, read=read):
                    result = self.traced(*program("children", way), settings={"read": read})
                    parent, *children = map(int, result.stdout.split())
                    report = self.report("--by", "process")
                    self.assertEqual({(s["name"], s["count"]) for s in report["spans"]
                                      if s["pid"] == parent and s["name"] != "pthread_join"},
                                     {("parent", 5000), ("waitpid", 5)})
                    self.assertEqual({s["pid"]: s["count"] for s in report.rows("child")},
                                     dict.fromkeys(children, 20_000))
                    self.assertEqual([s["counters"]["page-faults"]["total"]
                                      for s in report.rows("child-faults")], [25] * 5)

    def test_a_child_with_no_event_has_totals(self):
        self.traced(*program("silent_children"))
        threads = self.report()["threads"]
        self.assertEqual([thread["name"] for thread in threads], ["processes"] * 3 + ["true"])
        for child in threads[1:3]:
            self.assert_between(child["counters"]["page-faults"], 500, 540)
            self.assertGreater(child["duration_ns"], 20_000_000)
        self.assertGreater(self.babeltrace_count(), 0)

    def test_fork_in_a_signal_handler(self):
        for way in ("fork", "_Fork"):
            with self.subTest(way=way):
                parent, count = map(int, self.traced(*program("handler_forks", way)).stdout.split())
                report = self.report("--by", "process")
                self.assertEqual([s["count"] for s in report.rows("parent") if s["pid"] == parent],
                                 [count])
                self.assertEqual([s["count"] for s in report.rows("child")], [100] * 100)
                self.assertGreater(self.babeltrace_count(), 2 * count)

    def test_record_follows_a_daemon(self):
        self.record(*program("daemonizes", 300))
        report = self.report()
        self.assertEqual((report.count("parent"), report.count("daemon")), (10, 30_000))
        self.assertTrue(all(thread["complete"] for thread in report["threads"]))

    def test_record_can_leave_a_daemon_or_pass_a_signal_to_it(self):
        self.record(*program("daemonizes", 1500), flags=("-q", "--no-follow"))
        self.assertEqual(self.report().count("daemon"), 0)
        deadline = time.monotonic() + 30
        while self.report().count("daemon") < 30_000:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.2)

        recorder = self.start(CLI, "record", "-o", "other", *program("daemonizes", 600_000))
        self.assertIn("following what it left running", recorder.stderr.readline())
        recorder.terminate()
        self.assertNotIn("still writing", recorder.communicate(timeout=30)[1])
        self.assertEqual(recorder.returncode, 0)

    def test_exec_also_after_failures_and_with_a_relative_output(self):
        self.traced(*program("execs"), settings={"output": "trace"})
        report = self.report()
        self.assertEqual((report.count("before"), report.count("child")), (20_010, 20_000))
        self.assertEqual(self.babeltrace().count('name = "before"'), 2 * 20_010)

    def test_main_ends_by_pthread_exit(self):
        for trace in self.both_ways():
            trace(*program("main_exits_first"))
            report = self.report()
            self.assertEqual([report.count(name) for name in ("main", "survivor", "exit-handler")],
                             [100, 100, 1])

    def test_a_single_thread_stays_single(self):
        for trace in self.both_ways():
            trace(*program("stays_single_threaded"))
            self.assertEqual(self.report().count("work"), 100_000)


class Survival(Case):
    ENDINGS = {"SIGKILL": -signal.SIGKILL, "SIGSEGV": -signal.SIGSEGV, "abort": -signal.SIGABRT,
               "_exit": 3, "raw-exit": 3, "exec": 3, "exit": 3}

    def check_recovery(self, name, count):
        before = self.report()
        for _ in range(2):
            self.run_command(CLI, "recover", self.trace)
            self.assertEqual(list(self.trace.glob("*/.ring-*")), [])
            self.assertEqual(self.babeltrace().count(f'name = "{name}"'), 2 * count)
            self.assertEqual(self.report(), before)

    def test_every_event_survives_each_ending(self):
        for ending, status in self.ENDINGS.items():
            with self.subTest(ending=ending):
                self.traced(*program("dies", ending), status=status)
                report = self.report()
                self.assertEqual((report.count("done"), report.span("open")["unfinished"]),
                                 (30_000, 1))
                self.assertEqual(report["threads"][0]["complete"],
                                 ending in ("_exit", "exec", "exit"))
                self.check_recovery("done", 30_000)

                self.record(*program("dies", ending), status=128 - status if status < 0 else status)
                self.assertEqual(self.babeltrace().count('name = "done"'), 60_000)

    def test_a_handlers_events_survive_an_unfinished_record(self):
        for ending in ("SIGKILL", "exit", "exec"):
            for _ in range(5):
                self.traced(*program("dies_in_handler", ending), status=self.ENDINGS[ending])
                self.assertEqual(self.report().count("handler"), 3)
                self.check_recovery("handler", 3)

    def test_a_normal_exit_never_tears_a_packet(self):
        for _ in range(40):
            self.traced(*program("exits_while_others_write"), library=CORE)
            self.assertGreater(self.babeltrace_count(), 0)

    def batch(self, process):
        process.stdin.write("\n")
        process.stdin.flush()
        self.assertEqual(process.stdout.readline(), "done\n")

    def test_a_trace_that_is_still_being_written(self):
        process = self.start(*program("on_request"), env=self.preload_env(), stdin=subprocess.PIPE)
        process.stdout.readline()
        for batches in (1, 2):
            self.batch(process)
            self.assertIn("still run", self.run_command(CLI, "recover", self.trace).stdout)
            report = self.report()
            self.assertEqual((report.count("batch"), report.span("open")["unfinished"]),
                             (batches * 50_000, 1))
        process.stdin.write("\n" * 40)
        process.stdin.close()
        counts = [self.report().count("batch") for _ in range(5)]
        self.assertEqual((process.wait(60), counts), (0, sorted(counts)))
        self.assertEqual(self.report().count("batch"), 42 * 50_000)

    def test_the_recorder_may_stop_or_die(self):
        recorder = self.start(CLI, "record", "-o", self.trace, *program("on_request"),
                              stdin=subprocess.PIPE)
        recorder.stdout.readline()
        self.batch(recorder)
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            os.kill(recorder.pid, number)
            self.batch(recorder)
        recorder.communicate(timeout=60)
        report = self.report()
        self.assertEqual((report.count("batch"), report.count("open"), report["lost_events"]),
                         (200_000, 1, 0))
        self.assertEqual(self.babeltrace().count('name = "batch"'), 400_000)
