#!/usr/bin/env python3
"""Time `hullwright render` against a script that makes the same helm and kustomize calls in turn.

REPOSITORY is a Flux repository whose paths start with one top folder, and CHARTS holds its charts. Every run is
offline, and nothing is written to either. Exits 1 if a ratio misses its target.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measuring import cache_with_only_programs, programs_folder

TARGETS = {"cold": 0.7, "warm": 0.1, "tenfold_cold": 11.0, "tenfold_warm": 11.0}
PROGRAMS = {
    "HELM3": "kubernetes-helm-3*/bin/helm",
    "HELM4": "kubernetes-helm-4*/bin/helm",
    "KUSTOMIZE": "kustomize-*/bin/kustomize",
}

# Stands in for a program: keeps its arguments, its input and the files staged for it, and then runs it. What is kept
# has the whole schemas, as a script's calls would.
RECORDER = """#!{python}
import json, os, shutil, subprocess, sys, tempfile
call, arguments, given = tempfile.mkdtemp(dir={calls!r}), sys.argv[1:], sys.stdin.buffer.read()
if arguments[0] == "build":
    staged = os.path.realpath(os.environ["TMPDIR"])
    shutil.copytree(staged, call + "/staged", symlinks=True)
    arguments = [argument.replace(staged, call + "/staged") for argument in arguments]
    top = arguments[-1] + "/kustomization.yaml"
    settings = json.load(open(top))
    if settings.get("openapi") == {{"path": staged + "/openapi.json"}}:
        del settings["openapi"]
        open(top, "w").write(json.dumps(settings))
else:
    arguments = [*arguments[:-1], os.path.dirname(os.path.realpath(arguments[-1] + "/Chart.yaml"))]
json.dump([{program!r}, *arguments], open(call + "/command", "w"))
open(call + "/input", "wb").write(given)
sys.exit(subprocess.run([{program!r}, *sys.argv[1:]], input=given).returncode)
"""


@dataclass
class Bench:
    binary: Path
    charts: Path
    scratch: Path

    def empty_cache(self) -> Path:
        return cache_with_only_programs(Path(tempfile.mkdtemp(dir=self.scratch)))

    def render(self, repository: Path, cache: Path, more: dict[str, str] | None = None) -> float:
        command = [
            str(self.binary),
            f"-C{repository}",
            "--offline",
            f"--charts={self.charts}",
            "--format=json",
            "render",
        ]
        environment = os.environ | {"HULLWRIGHT_CACHE_DIR": str(cache)} | (more or {})
        start = time.perf_counter()
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    def cold_and_warm(self, repository: Path) -> tuple[float, float]:
        cache = self.empty_cache()
        return self.render(repository, cache), self.render(repository, cache)

    def record(self, repository: Path) -> list[Path]:
        """The calls that a cold render makes, each as a folder from which it can be made again."""
        calls = self.scratch / "calls"
        calls.mkdir()
        stand_ins = {}
        for name, pattern in PROGRAMS.items():
            for program in programs_folder().glob(pattern):
                recorder = self.scratch / name
                recorder.write_text(RECORDER.format(python=sys.executable, calls=str(calls), program=str(program)))
                recorder.chmod(0o755)
                stand_ins[f"HULLWRIGHT_{name}"] = str(recorder)
        self.render(repository, self.empty_cache(), stand_ins)
        return sorted(calls.iterdir())


def in_turn(calls: list[Path]) -> float:
    prepared = [(json.loads((call / "command").read_text()), (call / "input").read_bytes()) for call in calls]
    start = time.perf_counter()
    for command, given in prepared:
        subprocess.run(command, input=given, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def multiplied(repository: Path, top: str, copies: int, target: Path) -> Path:
    """`copies` clusters like the repository's, which differ enough that none can use another's renders."""
    for name in (f"copy{number}" for number in range(copies)):
        for file in (file for file in (repository / top).rglob("*") if file.is_file()):
            content = file.read_bytes()
            if file.suffix == ".yaml":
                text = re.sub(rf"(path: (\./)?){re.escape(top)}/", rf"\1{name}/", content.decode())
                if re.search(r"^kind: HelmRelease$", text, re.MULTILINE) and "targetNamespace" not in text:
                    text = text.replace("\nspec:\n", f"\nspec:\n  targetNamespace: {name}\n", 1)
                content = f"{text}\n# {name}\n".encode()
            copy = target / name / file.relative_to(repository / top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    return target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "repository", "charts"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--top", default="kubernetes", help="the folder that the repository's paths start with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-tenfold", action="store_true", help="leave out the larger repository")
    arguments = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="hullwright-benchmark-")).resolve()
    try:
        bench = Bench(arguments.binary, arguments.charts, scratch)
        calls = bench.record(arguments.repository)
        rounds = [(in_turn(calls), *bench.cold_and_warm(arguments.repository)) for _ in range(arguments.rounds)]
        script, cold, warm = (statistics.median(column) for column in zip(*rounds, strict=True))
        seconds = {"script": script, "cold": cold, "warm": warm}
        ratios = {"cold": cold / script, "warm": warm / script}
        if not arguments.no_tenfold:
            one, ten = (
                bench.cold_and_warm(multiplied(arguments.repository, arguments.top, copies, scratch / f"x{copies}"))
                for copies in (1, 10)
            )
            seconds |= {"tenfold_cold": ten[0], "tenfold_warm": ten[1]}
            ratios |= {"tenfold_cold": ten[0] / one[0], "tenfold_warm": ten[1] / one[1]}
    finally:
        shutil.rmtree(scratch)
    print(json.dumps({"calls": len(calls), "seconds": seconds, "ratios": ratios, "targets": TARGETS}, indent=2))
    return int(any(ratio > TARGETS[name] for name, ratio in ratios.items()))


if __name__ == "__main__":
    sys.exit(main())
