#!/usr/bin/env python3
"""Time `hullwright check` and `check --watch` on a one-release change, against that install and upgrade by hand.

REPOSITORY is a copy of onedr0p/home-ops, and CHARTS a folder with its charts; neither is written to. By hand means:
start a bare etcd and kube-apiserver with their fast settings, create the one CRD that the release needs, and run
`helm install` and `helm upgrade`. Needs Linux, git and openssl. Exits 1 if a figure misses its target.
"""

import argparse
import itertools
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from api_server import ApiServer
from measuring import cache_with_only_programs, judge, program

RELEASE = Path("kubernetes/apps/default/atuin/app/helmrelease.yaml")
OLD, NEW = "memory: 256Mi", "memory: 512Mi"
ROUTE_CRD = "httproutes.gateway.networking.k8s.io"
WARM_TARGET, COLD_TARGET, WATCH_TARGET = 1.0, 2.5, 0.35
MEMORY_TARGET = 700


@dataclass
class Run:
    seconds: float
    megabytes: float
    rehearsed: bool


def is_running(pid: str, command: bytes) -> bool:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() == command
    except OSError:
        return False


def tree_megabytes(pid: int) -> float:
    """The resident memory of a process and all its descendants, with shared pages counted for each."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        children = [
            child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
        # Until it has become another program, a child has no memory of its own.
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        children = [child for child in children if not is_running(child, command)]
    except OSError:
        return 0.0
    return own + sum(tree_megabytes(int(child)) for child in children)


def check(command: list[str], cache: Path) -> Run:
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.monotonic(), 0.0
        environment = {**os.environ, "HULLWRIGHT_CACHE_DIR": str(cache)}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            peak = max(peak, tree_megabytes(process.pid))
            time.sleep(0.03)
        seconds = time.monotonic() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        sys.exit(output)
    return Run(seconds, peak, "check: applying the change" in output)


def watch(command: list[str], cache: Path, save: Callable[[], None], rounds: int) -> tuple[float, float, float]:
    """The seconds from a save to its verdict: of the first, of one after a pause, and of one right after a verdict."""
    environment = {**os.environ, "HULLWRIGHT_CACHE_DIR": str(cache)}
    pipes = subprocess.PIPE, subprocess.STDOUT
    with subprocess.Popen([*command, "--watch"], stdout=pipes[0], stderr=pipes[1], env=environment, text=True) as run:

        def read_until(start: str) -> str:
            output = ""
            for line in run.stdout or ():
                output += line
                if line.startswith(start):
                    return output
                if line.startswith("Failed"):
                    break
            sys.exit(output)

        def timed() -> float:
            started = time.monotonic()
            save()
            output = read_until("Passed")
            return time.monotonic() - started if "check: applying the change" in output else sys.exit(output)

        try:
            read_until("Passed")
            time.sleep(5)
            first, paused, hasty = timed(), [], []
            for _ in range(rounds):
                read_until("check: ready")
                paused.append(timed())
                hasty.append(timed())
        finally:
            run.send_signal(signal.SIGINT)
    return first, statistics.median(paused), statistics.median(hasty)


class ByHand:
    """The least that replays the one release, with the same programs that hullwright pins."""

    def __init__(self, folder: Path, chart: Path, release: str, crd: str) -> None:
        self.folder, self.chart, self.server = folder, chart, ApiServer(folder)
        values = textwrap.dedent(release.split("  values:\n")[1])
        for name, text in {"old": values, "new": values.replace(OLD, NEW), "crd": crd}.items():
            (folder / name).write_text(text)

    def call(self, *command: str) -> None:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "KUBECONFIG": "kubeconfig"}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)

    def seconds(self) -> float:
        kubectl, helm, started = program("*/bin/kubectl"), program("*-helm-4*/bin/helm"), time.monotonic()
        with self.server.running():
            (self.folder / "kubeconfig").write_text(self.server.kubeconfig())
            self.call(kubectl, "create", "--validate=false", "--filename=crd")
            self.call(kubectl, "wait", "--for=condition=Established", f"crd/{ROUTE_CRD}")
            self.call(helm, "install", "atuin", str(self.chart), "--values=old")
            self.call(helm, "upgrade", "atuin", str(self.chart), "--values=new")
            return time.monotonic() - started


def route_crd(charts: Path) -> str:
    files = (file for file in (charts / "gateway-helm").rglob("*.yaml") if "crds" in file.parts)
    documents = (document for file in sorted(files) for document in file.read_text().split("\n---\n"))
    return next(document for document in documents if f"  name: {ROUTE_CRD}\n" in document and "\n{{" not in document)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hullwright", type=Path)
    parser.add_argument("repository", type=Path)
    parser.add_argument("charts", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    charts = arguments.charts.resolve()
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-") as scratch:
        repository, cache = Path(scratch, "repository"), cache_with_only_programs(Path(scratch, "cache"))
        shutil.copytree(arguments.repository, repository, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["chmod", "-R", "u+w", repository], check=True)
        git = ["git", "-C", str(repository), "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for step in ("init --quiet --initial-branch=main", "add --all", "commit --quiet --message=Base"):
            subprocess.run([*git, *step.split()], check=True)
        command = [str(arguments.hullwright), "-C", str(repository), "--offline", "--charts", str(charts), "check"]
        release = (repository / RELEASE).read_text()
        by_hand = ByHand(Path(scratch, "by-hand"), charts / "app-template", release, route_crd(charts))

        # Each change is a new one, as in a new pull request: at most the base is in the cache.
        limits = itertools.count(600)

        def save() -> None:
            (repository / RELEASE).write_text(release.replace(OLD, f"memory: {next(limits)}Mi"))

        references: list[float] = []
        colds: list[Run] = []
        warms: list[Run] = []
        for _ in range(arguments.rounds):
            references.append(by_hand.seconds())
            shutil.rmtree(cache / "sources", ignore_errors=True)
            for runs in (colds, warms):
                save()
                runs.append(check(command, cache))
        (repository / RELEASE).write_text(release)
        untouched = check(command, cache)
        first, paused, hasty = watch(command, cache, save, arguments.rounds)
    if untouched.rehearsed or not all(run.rehearsed for run in colds + warms):
        sys.exit("a change was not rehearsed, or no change was")
    reference = statistics.median(references)
    warm, cold = (statistics.median(run.seconds for run in runs) for runs in (warms, colds))
    return judge(
        [
            ("by hand, seconds", reference, None),
            ("with the base's renders cached", warm / reference, WARM_TARGET),
            ("with only the programs cached", cold / reference, COLD_TARGET),
            ("--watch, a save once it is ready", paused / reference, WATCH_TARGET),
            ("--watch, a save right after a verdict", hasty / reference, None),
            ("--watch, the first save of a unit", first / reference, None),
            ("no change, seconds", untouched.seconds, None),
            ("peak megabytes, renders cached", max(run.megabytes for run in warms), MEMORY_TARGET),
            ("peak megabytes, only programs cached", max(run.megabytes for run in colds), MEMORY_TARGET),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
