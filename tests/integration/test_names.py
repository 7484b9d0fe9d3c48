"""Counter names: the attributes that we open, against those that perf opens."""
import os
import re

from harness import Case, build, needs_root

FIELDS = ("type", "config", "config1", "exclude_user", "exclude_kernel", "exclude_hv", "pinned")
TRACEFS = "/sys/kernel/tracing"


@needs_root
class AgainstPerf(Case):
    def perf_attributes(self, name):
        log = self.run_command("perf", "stat", "-vv", "-e", name, "true", status=None).stderr
        block = log.split("perf_event_attr:")[1].split("-----")[0]
        found = dict(re.findall(r"^  (?:{ bp_addr, )?(\w+)(?: })? +(\w+)", block, re.M))
        return {field: int(found.get(field, "0"), 0) for field in FIELDS}

    def own_attributes(self, name):
        log = self.run_command("strace", "-v", "-X", "raw", "-e", "trace=perf_event_open",
                               build("planted.c"), "context", name, 0,
                               env={"LTTNG_PERF_READ": "syscall"}).stderr
        found = dict(re.findall(r"(\w+)=([\w<|]+)", log.split("perf_event_open(")[1]))

        def value(text):  # strace spells a cache event's config as a<<16|b<<8|c
            terms = ((term + "<<0").split("<<") for term in text.split("|"))
            return sum(int(term[0], 0) << int(term[1]) for term in terms)
        return {field: value(found.get(field, "0")) for field in FIELDS}

    def test_each_form(self):
        names = ["cycles", "instructions:u", "branch-misses:k", "cache-misses:uk", "ref-cycles",
                 "idle-cycles-backend", "cycles:uD", "cs", "faults", "minor-faults:u",
                 "migrations", "cpu-clock", "L1-dcache-load-misses", "L1-icache-loads",
                 "LLC-store-misses", "dTLB-prefetches", "iTLB-load-misses", "branch-loads",
                 "node-prefetch-misses:u", "r01c2", "r412e:k", "software/config=2/u"]
        devices = "/sys/bus/event_source/devices"
        if os.path.exists(f"{devices}/msr/events/tsc"):
            names += ["msr/tsc/", "msr/event=0x4/"]
        if os.path.exists(f"{devices}/cpu"):
            names += ["cpu/event=0xc0,umask=0/", "cpu/event=0x3c,cmask=2,inv/u"]
        for name in names:
            with self.subTest(name=name):
                self.assertEqual(self.own_attributes(name), self.perf_attributes(name))

    def test_other_spellings(self):
        for ours, perfs in (("perf:thread:page-fault", "page-faults"),
                            ("perf:thread:L1-dcache-load-misses", "L1-dcache-load-misses"),
                            ("perf:thread:raw:r01c2:mine", "r01c2"), ("CPU_Cycles:U", "cycles:u"),
                            ("perf::PERF_COUNT_SW_PAGE_FAULTS:uk", "page-faults:uk")):
            with self.subTest(name=ours):
                self.assertEqual(self.own_attributes(ours), self.perf_attributes(perfs))

    def test_libpfm_is_loaded_only_for_its_names(self):
        for name, loaded in (("cs,cycles,r01c2", False), ("perf::PERF_COUNT_SW_CPU_CLOCK", True)):
            log = self.run_command("strace", "-e", "trace=openat", build("planted.c"),
                                   "context", name, 0).stderr
            self.assertEqual("libpfm" in log, loaded)

    def test_a_kernel_tracepoint_counts(self):
        # In a mount namespace of its own, so that the machine's mounts stay as they are.
        script = (f"mountpoint -q {TRACEFS} || mount -t tracefs none {TRACEFS} || exit 77; "
                  f"test -d {TRACEFS}/events/sched/sched_switch || exit 77; "
                  f"exec {build('planted.c')} context sched:sched_switch,cs 0")
        result = self.run_command("unshare", "-m", "sh", "-c", script, status=None)
        if result.returncode == 77 or "unshare" in result.stderr:
            self.skipTest("tracefs cannot be mounted here")
        tracepoint, switches = map(int, re.findall(r'"gain": (\d+)', result.stdout))
        self.assertGreaterEqual(tracepoint, 20)
        self.assert_between(tracepoint, switches - 2, switches + 2)
