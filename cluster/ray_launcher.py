"""Runs models by shards as Ray tasks, then merges each model's shards into one run.

    python cluster/ray_launcher.py --model A --model B --shards 4 --results-dir results \\
        --address auto --data items.jsonl -- --judge J -k 5

Flags after -- go to `mesamask run`. Every node needs the binary and, in its own environment, the
provider keys. No disk is shared: the --data file and the stores travel through Ray, but any other
file that a flag names must be on every node. The same command resumes; another --results-dir
starts afresh.

Prints each model's merged summary as a line of JSON. Exits with 1 if a shard or a merge failed,
and with 2 if the input was bad.
"""

import argparse
import getpass
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

STORE = "run.db"
FAILED = 1
BAD_INPUT = 2
# Flags that the launcher sets itself, or that would defeat resuming or merging.
RESERVED = {"--model", "--test-model", "--shard", "--results-dir", "--json", "--data"}
RESERVED |= {"--data-path", "--fresh", "--resume", "--output", "--dry-run", "--report-only"}
# The pipe on its standard input closes when the worker dies, even by SIGKILL.
WATCHDOG = 'read -r _; kill -KILL "$0"'
IN_USE_WAIT_SECONDS = 30


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Job:
    id: str
    binary: str
    flags: list[str]
    retries: int
    work_dir: Path | None
    launch: str  # differs for each run of this script


@dataclass(frozen=True)
class Shard:
    model: str
    part: str  # I/N

    def __str__(self) -> str:
        return f"{self.model}, shard {self.part}"

    @property
    def key(self) -> str:
        # The flags are left out, so that raising -k or --concurrency resumes. Whether
        # other settings are another run is for mesamask to say.
        return hashlib.sha256(str(self).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    log: str
    store: File | None  # named after its run folder


# Moving stores.


def snapshot(store: Path) -> File:
    """One consistent file, with whatever a killed process left in the write-ahead log."""
    with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
        copy = Path(scratch, "copy.db")
        with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        return File(store.parent.name, copy.read_bytes())


def snapshot_latest(folder: Path) -> File | None:
    """The store last written to, for when a process died without naming its run."""
    files = [*folder.glob(f"*/{STORE}"), *folder.glob(f"*/{STORE}-wal")]
    latest = max(files, key=lambda file: file.stat().st_mtime, default=None)
    return snapshot(latest.with_name(STORE)) if latest else None


def size_held(folder: Path, name: str) -> int:
    """Stores only grow, so size tells which of two copies has got further."""
    store = folder / name / STORE
    return len(snapshot(store).content) if store.exists() else 0


def restore(store: File, folder: Path) -> None:
    run = folder / store.name
    run.mkdir(parents=True, exist_ok=True)
    (run / "partial").write_bytes(store.content)
    for suffix in ("-wal", "-shm"):
        (run / (STORE + suffix)).unlink(missing_ok=True)
    (run / "partial").replace(run / STORE)


# On a worker.


def worker_folder(job: Job, shard: Shard) -> Path:
    root = job.work_dir or Path(tempfile.gettempdir(), f"mesamask-{getpass.getuser()}")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / job.id / shard.key


def run_tied(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Runs a command that dies with this process, since an orphan would go on spending."""
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, errors="replace") as child,
        subprocess.Popen(["sh", "-c", WATCHDOG, str(child.pid)], stdin=pipe) as watchdog,
    ):
        stdout, stderr = child.communicate()
        watchdog.kill()
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def run_when_free(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Ray can start a retry before the lost attempt's process has let go of the run."""
    deadline = time.monotonic() + IN_USE_WAIT_SECONDS
    while True:
        result = run_tied(command)
        in_use = result.returncode == BAD_INPUT and "in use" in result.stderr
        if not in_use or time.monotonic() > deadline:
            return result
        time.sleep(1)


def resume_flags(job: Job, folder: Path) -> list[str]:
    """A retry goes on with the run that this launch began, although its probes may differ.

    It may be on another node, or the server under other load. A later launch is not a retry:
    the weights may have changed since, which is for mesamask to find out.
    """
    stores = [*folder.glob(f"runs/*/{STORE}"), *folder.glob(f"runs/*/{STORE}-wal")]
    latest = max(stores, key=lambda file: file.stat().st_mtime, default=None)
    marker = folder / f"launch-{job.launch}"
    is_retry = marker.exists()
    if not is_retry:
        folder.mkdir(parents=True, exist_ok=True)
        marker.touch()
    if not is_retry or not latest or latest.stat().st_mtime < marker.stat().st_mtime:
        return []
    return ["--resume", str(latest.parent)]


def run_shard(job: Job, shard: Shard, data: File | None, earlier: list[File]) -> Outcome:
    folder = worker_folder(job, shard)
    for store in earlier:
        # An earlier launch may have run this shard on another node.
        if len(store.content) > size_held(folder / "runs", store.name):
            restore(store, folder / "runs")
    command = [job.binary, "run", "--model", shard.model, "--shard", shard.part]
    command += ["--results-dir", str(folder / "runs"), "--json"]
    if data:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / data.name).write_bytes(data.content)
        command += ["--data", str(folder / data.name)]

    # A run that stopped at its budget must not be given that budget again.
    capped = any(flag.startswith("--max-cost") for flag in job.flags)
    for _ in range(1 if capped else 1 + job.retries):
        result = run_when_free(command + job.flags + resume_flags(job, folder))
        if result.returncode in (0, BAD_INPUT):
            break

    if result.returncode == BAD_INPUT:
        return Outcome(BAD_INPUT, result.stderr, None)
    try:
        run = Path(json.loads(result.stdout)["run"])
    except json.JSONDecodeError:
        return Outcome(result.returncode or FAILED, result.stderr, salvage(job, shard))
    return Outcome(result.returncode, result.stderr, snapshot(run / STORE))


def salvage(job: Job, shard: Shard) -> File | None:
    return snapshot_latest(worker_folder(job, shard) / "runs")


# On the driver. Ray is imported late, because it reads its settings when imported.


def start_ray(address: str | None) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        # Despite its name, this is what keeps Ray on loopback on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if address is not None:
        ray.init(address)
        return
    # With the dashboard and statistics both off, Ray still starts the dashboard's process, which
    # then queries three clouds' metadata addresses. No setting prevents that.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", include_dashboard=False)


def salvage_from_nodes(job: Job, shard: Shard) -> File | None:
    """The most that any surviving node holds of a shard that Ray gave up on."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    stores: list[File] = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        if not node["Alive"]:
            continue
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        task = ray.remote(salvage).options(num_cpus=0, scheduling_strategy=there)
        try:
            if store := ray.get(task.remote(job, shard)):
                stores.append(store)
        except ray.exceptions.RayError as error:
            print(f"{shard}: cannot search {node['NodeName']}: {error}", file=sys.stderr)
    return max(stores, key=lambda store: len(store.content), default=None)


def run_shards(
    job: Job, shards: list[Shard], data: File | None, kept: Path
) -> tuple[dict[Shard, Path], list[int]]:
    """Returns the run folders that came back, and every shard's exit code."""
    import ray

    task = ray.remote(run_shard).options(max_retries=job.retries)
    shared_data = ray.put(data)
    pending = {}
    for shard in shards:
        earlier = [snapshot(path) for path in (kept / shard.key).glob(f"*/{STORE}")]
        pending[task.remote(job, shard, shared_data, earlier)] = shard

    runs, exit_codes = {}, []
    while pending:
        # Each is saved as it ends, so the driver holds one store at a time.
        [done], _ = ray.wait(list(pending))
        shard = pending.pop(done)
        try:
            outcome: Outcome = ray.get(done)
        except ray.exceptions.RayError as error:
            outcome = Outcome(FAILED, str(error), salvage_from_nodes(job, shard))
        if store := outcome.store:
            if len(store.content) >= size_held(kept / shard.key, store.name):
                restore(store, kept / shard.key)
            runs[shard] = kept / shard.key / store.name
        exit_codes.append(outcome.exit_code)
        if outcome.exit_code == 0:
            print(f"{shard}: done", file=sys.stderr)
        else:
            tail = outcome.log.splitlines()[-10:]
            print(f"{shard}: exit code {outcome.exit_code}", *tail, sep="\n  ", file=sys.stderr)
    return runs, exit_codes


def job_id(kept: Path) -> str:
    """Lives with the results, so that deleting them also disowns what the workers hold."""
    file = kept / "job-id"
    if not file.exists():
        kept.mkdir(parents=True, exist_ok=True)
        file.write_text(uuid.uuid4().hex)
    return file.read_text()


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--model", action="append", required=True, help="a subject; repeatable")
    add("--shards", type=int, required=True, help="per model; each takes one of Ray's CPUs")
    add("--results-dir", type=Path, required=True, help="on this machine")
    add("--address", help="a Ray cluster's address, or auto (default: start a local Ray)")
    add("--binary", default="mesamask", help="the same here and on the workers")
    add("--data", help="a file, which is sent to the workers, or a built-in set")
    add("--retries", type=int, default=2, help="of a lost or failed shard (default: 2)")
    add("--work-dir", type=Path, help="a local disk on each worker (default: its temp folder)")
    split = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[:split])
    args.flags = argv[split + 1 :]

    if args.shards < 1 or args.retries < 0:
        parser.error("--shards must be at least 1, and --retries at least 0")
    if reserved := RESERVED.intersection(flag.partition("=")[0] for flag in args.flags):
        parser.error(f"{', '.join(sorted(reserved))} cannot come after --")
    if not shutil.which(args.binary):
        parser.error(f"cannot find {args.binary}; give its path with --binary")
    if os.sep in args.binary:
        args.binary = os.path.abspath(args.binary)
    # A bare word that is no file is the name of a built-in set, and mesamask knows those.
    if args.data and args.data.isalpha() and not Path(args.data).exists():
        args.flags += ["--data", args.data]
        args.data = None
    elif args.data and not Path(args.data).is_file():
        parser.error(f"--data: {args.data} is not a file")
    return args


def main() -> int:
    args = parse_arguments(sys.argv[1:])
    kept = args.results_dir / ".shards"
    job = Job(job_id(kept), args.binary, args.flags, args.retries, args.work_dir, uuid.uuid4().hex)
    data = File(Path(args.data).name, Path(args.data).read_bytes()) if args.data else None
    models = list(dict.fromkeys(args.model))
    shards = [Shard(m, f"{i + 1}/{args.shards}") for m in models for i in range(args.shards)]

    # Ray prints its notices to standard output, which is for the summaries.
    with redirect_stdout(sys.stderr):
        start_ray(args.address)
        runs, exit_codes = run_shards(job, shards, data, kept)
    if set(exit_codes) == {BAD_INPUT}:
        return BAD_INPUT

    for model in models:
        folders = [str(runs[shard]) for shard in shards if shard.model == model and shard in runs]
        if not folders:
            print(f"{model}: nothing to merge", file=sys.stderr)
            continue
        merge = [job.binary, "merge", *folders, "--results-dir", str(args.results_dir), "--json"]
        exit_codes.append(subprocess.run(merge, check=False).returncode)
    return FAILED if any(exit_codes) else 0


if __name__ == "__main__":
    sys.exit(main())
