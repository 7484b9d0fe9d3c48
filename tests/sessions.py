"""LTTng daemons of a test's or a benchmark's own."""
import os
import pathlib
import signal
import subprocess
import tempfile
import time

from harness import CLEAN_ENV, IS_ROOT, NOBODY, SCRATCH

# Root's daemon ignores LTTNG_HOME, so as root everything runs as nobody.
AS_USER = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] * IS_ROOT


def stop(process):
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Daemon:
    """A session daemon. `inside` is a command that enters a test host's namespaces."""

    def __init__(self, inside=()):
        self.home = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
        self.home.chmod(0o777)
        self.prefix = [*inside, *AS_USER, "env", f"LTTNG_HOME={self.home}", f"HOME={self.home}"]
        self.process = subprocess.Popen(
            [*self.prefix, "lttng-sessiond", "--no-kernel", "--quiet"], env=CLEAN_ENV,
            cwd=self.home, start_new_session=True)
        deadline = time.monotonic() + 30
        while self.lttng("list", check=False).returncode:
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        stop(self.process)

    def command(self, *words, **variables):
        return [*self.prefix, *(f"{name}={value}" for name, value in variables.items()),
                *map(str, words)]

    def lttng(self, *words, check=True):
        result = subprocess.run(self.command("lttng", "--no-sessiond", *words), env=CLEAN_ENV,
                                cwd=self.home, capture_output=True, text=True, timeout=60)
        assert not check or result.returncode == 0, (words, result.stderr)
        return result

    def start(self, *create, events, contexts=(), channel=("--subbuf-size=1M",), where=None):
        self.lttng("create", "test", *create)
        self.lttng("enable-channel", "-u", *channel, "all")
        self.lttng("enable-event", "-u", "-c", "all", events, *(["-f", where] if where else []))
        if contexts:
            self.lttng("add-context", "-u", "-c", "all", *(f"--type={name}" for name in contexts))
        self.lttng("start")
