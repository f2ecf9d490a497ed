#!/usr/bin/env python3
"""Time `hullwright render` and `check` beside flux-local, on one repository and one change.

REPOSITORY is a copy of onedr0p/home-ops, and CHARTS a folder with its charts; neither is written to. Both tools run the
helm and kustomize that hullwright pins, without a network. flux-local cannot be given a folder of charts, so its helm
is a script that puts the local chart in place of a registry's, and renders nothing for one that is not there.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from check import NEW, OLD, RELEASE
from measuring import cache_with_only_programs, judge, program, watch

HELM = """#!/bin/sh
[ "$1" = template ] || exit 0
name=$2 chart={charts}/${{3##*/}}
shift 3
[ -d "$chart" ] || exit 0
exec {helm} template "$name" "$chart" "$@"
"""
ENTRY = "kubernetes/flux/cluster"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("hullwright", "repository", "charts", "flux_local", "flux"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-") as scratch:
        before, after, tools = (Path(scratch, name) for name in ("before", "after", "bin"))
        for side in (before, after):
            shutil.copytree(arguments.repository, side, ignore=shutil.ignore_patterns(".git"))
            subprocess.run(["chmod", "-R", "u+w", side], check=True)
            subprocess.run(["git", "init", "--quiet", side], check=True)
        release = (before / RELEASE).read_text()
        tools.mkdir()
        (tools / "flux").symlink_to(arguments.flux)
        (tools / "kustomize").symlink_to(program("kustomize-*/bin/kustomize"))
        charts, helm = shlex.quote(str(arguments.charts)), shlex.quote(program("*-helm-4*/bin/helm"))
        (tools / "helm").write_text(HELM.format(charts=charts, helm=helm))
        (tools / "helm").chmod(0o755)
        cache = cache_with_only_programs(Path(scratch, "cache"))
        environment = {**os.environ, "HULLWRIGHT_CACHE_DIR": str(cache), "PATH": f"{tools}:{os.environ['PATH']}"}
        ours = [str(arguments.hullwright), f"-C{after}", "--offline", f"--charts={arguments.charts}"]
        theirs, old, new = str(arguments.flux_local), str(before / ENTRY), str(after / ENTRY)
        works = {
            "render": (
                [theirs, "build", "all", "--enable-helm", "--no-skip-crds", "--no-skip-secrets", new],
                [*ours, "render"],
            ),
            "one change": (
                [theirs, "diff", "helmrelease", "--all-namespaces", f"--path={new}", f"--path-orig={old}"],
                [*ours, "check", f"--base-dir={before}"],
            ),
        }
        figures: list[tuple[str, float, float | None]] = []
        for work, (peer, own) in works.items():
            rounds = []
            for turn in range(arguments.rounds):
                shutil.rmtree(cache / "sources", ignore_errors=True)
                times = []
                for command, limit in ((peer, NEW), (own, NEW), (own, f"memory: {600 + turn}Mi")):
                    (after / RELEASE).write_text(release.replace(OLD, limit))
                    times.append(watch(command, environment).seconds)
                rounds.append(times)
            reference, cold, warm = (statistics.median(column) for column in zip(*rounds, strict=True))
            figures.append((f"{work}: flux-local, seconds", reference, None))
            figures.append((f"{work}: hullwright to that, only programs cached", cold / reference, None))
            figures.append((f"{work}: hullwright to that, other renders cached", warm / reference, None))
    return judge(figures)


if __name__ == "__main__":
    sys.exit(main())
