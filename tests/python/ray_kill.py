"""Runs the Ray launcher on a local Ray and kills one of its workers in the middle of a shard.

Usage: python tests/python/ray_kill.py BINARY RESULTS_DIR -- <launcher arguments>

Passes on the launcher's output and exit code. Exits with 70 if it never killed a worker, or if
that worker's `mesamask run` outlived it.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

LAUNCHER = Path(__file__).resolve().parents[2] / "cluster" / "ray_launcher.py"
TEST_FAILED = 70
KILL_AFTER_SECONDS = 1.0
ORPHAN_SECONDS = 2.0
POLL_SECONDS = 0.1


def running_shards(launcher: psutil.Process) -> dict[psutil.Process, psutil.Process]:
    """Each `mesamask run` below the launcher, with the Ray worker that started it."""
    found = {}
    descendants = launcher.children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            parent = process.parent()
            if parent in descendants and {"run", "--shard"} <= set(process.cmdline()):
                found[process] = parent
    return found


def kill_a_worker(launcher: subprocess.Popen[bytes]) -> psutil.Process | None:
    """Returns the `mesamask run` whose worker was killed."""
    root = psutil.Process(launcher.pid)
    first_seen: dict[psutil.Process, float] = {}
    while launcher.poll() is None:
        for run, worker in running_shards(root).items():
            now = time.monotonic()
            if now - first_seen.setdefault(run, now) >= KILL_AFTER_SECONDS:
                worker.kill()
                print(f"killed Ray worker {worker.pid}", file=sys.stderr)
                return run
        time.sleep(POLL_SECONDS)
    return None


def ends_soon(process: psutil.Process) -> bool:
    deadline = time.monotonic() + ORPHAN_SECONDS
    with suppress(psutil.NoSuchProcess):
        # In a container there may be no process that reaps an orphan.
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
    return True


def main() -> int:
    if sys.argv[3:4] != ["--"]:
        print(__doc__, file=sys.stderr)
        return 2
    binary, results_dir, _, *arguments = sys.argv[1:]

    with tempfile.TemporaryDirectory() as work_dir:
        command = [sys.executable, str(LAUNCHER), "--binary", binary]
        command += ["--results-dir", results_dir, "--work-dir", work_dir, *arguments]
        with subprocess.Popen(command) as launcher:
            run = kill_a_worker(launcher)
            orphaned = run is not None and not ends_soon(run)

    if run is None:
        print(f"no worker was killed; launcher exit code {launcher.returncode}", file=sys.stderr)
        return TEST_FAILED
    if orphaned:
        print("`mesamask run` outlived its worker", file=sys.stderr)
        return TEST_FAILED
    return launcher.returncode


if __name__ == "__main__":
    sys.exit(main())
