"""libFuzzer on the parsers."""
import subprocess

from effort import SCALE, SEED
from harness import BUILD, SOURCE, Case, build

FOUNDATION = [path for layer in ("base", "kernel", "counter", "store")
              for path in sorted((SOURCE / "liblttng-perf" / layer).glob("*.c"))]
READER = [path for layer in ("code", "lttng", "read", "profile", "view")
          for path in sorted((SOURCE / "cli" / layer).glob("*.c"))]


class Fuzz(Case):
    patience = 600 * SCALE

    def fuzz(self, source, seeds, runs, *flags):
        fuzzer = build(source, "-O1", "-fsanitize=fuzzer,address,undefined",
                       "-fno-sanitize-recover=all", f"-I{SOURCE}/liblttng-perf", f"-I{BUILD}",
                       *FOUNDATION, *flags, link=False, compiler="clang")
        corpus = self.dir / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        log = self.run_command("setarch", "-R", fuzzer, corpus, f"-seed={SEED}",
                               f"-runs={runs * SCALE}", "-timeout=20",
                               f"-artifact_prefix={BUILD}/", timeout=300 * SCALE).stderr
        self.assertIn(f"Done {runs * SCALE} runs", log)

    def test_settings_and_counter_names(self):
        self.fuzz("stress/fuzz_settings.c", [
            b"regions, IO,", b"1.5 MiB", b"rusage", b"cycles:uk,perf:cpu:cs,sched", b"r01c2:D",
            b"software/config=0x2,config1=3/u", b"msr/tsc/", b"sched:sched_switch",
            b"perf:thread:raw:r3:x", b"perf::PERF_COUNT_SW_CPU_CLOCK:u"], 10_000)

    def test_traces(self):
        flow = build("flow.c", "-finstrument-functions")
        seeds = []
        for command, counters in (((flow, "jumps"), "faults"),
                                  ((flow, "swaps"), "cs,absent_pmu/a/"),
                                  ((flow, "unbalanced"), "default"),
                                  ((build("planted.c"), "alive_at_exit"), "ipc"),
                                  (("sh", "-c", "echo; kill -KILL $$"), "default")):
            self.traced(*command, status=None, settings={"counters": counters})
            (folder,) = self.trace.glob("*-*")
            metadata = (folder / "metadata").read_bytes()
            ring = folder / ".ring-0"
            seeds.append(b"<next file>".join((
                metadata[metadata.index(b"\nenv {"):metadata.index(b"struct compact")],
                (folder / "stream-0").read_bytes(), ring.read_bytes() if ring.exists() else b"")))
        libraries = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0",
                                             "json-c", "libdw"], text=True).split()
        self.fuzz("stress/fuzz_trace.c", seeds, 4000, f"-I{SOURCE}/cli", *READER, *libraries)
