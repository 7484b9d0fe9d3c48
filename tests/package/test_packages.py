"""The tarball and the Debian packages, built afresh and used by an ordinary user."""
import json
import os
import tarfile

from harness import BUILD, Case, Report, needs_perf


@needs_perf
class Packages(Case):
    patience = 1800

    def unpack(self):
        self.run_command("make", "-s", "-C", BUILD, "dist")
        with tarfile.open(next(BUILD.glob("*.tar.gz"))) as archive:
            archive.extractall(self.dir)
        return next(self.dir.glob("liblttng-perf-*"))

    def assert_does_its_job(self, command):
        self.run_command(command, "record", "-o", "trace", "-s", "page-faults:period=1", "--",
                         "sleep", 0.1, nobody=True)
        report = Report(json.loads(self.run_command(command, "report", "trace", "-f", "json",
                                                    nobody=True).stdout))
        self.assertGreater(report.time("nanosleep"), 99_000_000)
        self.assertTrue(report["samples"])

    def test_the_tarball_with_no_optional_dependency(self):
        source = self.unpack()
        summary = self.run_command("./configure", f"--prefix={self.dir}/prefix",
                                   "--without-libpfm4", "--without-lttng-ust",
                                   "--without-babeltrace2", cwd=source).stdout
        self.assertEqual(summary.count(" no (needs"), 3)
        self.run_command("make", "-j2", "install", cwd=source, timeout=900)
        self.assert_does_its_job(self.dir / "prefix/bin/lttng-perf")

    def test_the_debian_packages(self):
        self.run_command("dpkg-buildpackage", "--no-sign", cwd=self.unpack(), timeout=1200)
        self.run_command("lintian", "--fail-on", "error,warning", *self.dir.glob("*.changes"),
                         timeout=600)
        for package in self.dir.glob("*.deb"):
            self.run_command("dpkg-deb", "-x", package, "root")
        os.chmod(self.dir / "root", 0o755)
        self.assert_does_its_job(self.dir / "root/usr/bin/lttng-perf")
