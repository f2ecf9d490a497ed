#!/usr/bin/env python3
"""Time `hullwright check` on inputs of one size and of ten times that, each with nothing but the programs cached.

Exits 1 if ten times the input takes more than eleven times as long.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import cache_with_only_programs, judge

GROWTH_TARGET = 11
CHART = "apiVersion: v2\nname: app\nversion: 1.0.0\n"
RELEASE = "version: 2\nname: inputs\nworkloads: {app: {chart: ./app, valuesFiles: [values.yaml]}}\n"
Files = dict[str, str]


def manifest(api_version: str, kind: str, name: str, metadata: dict[str, object] | None = None, **rest: object) -> str:
    whole = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **rest}
    return f"---\n{json.dumps(whole)}\n"


def values_keys(size: int, mark: str) -> Files:
    """A values file with this many keys, none of which the chart reads."""
    keys = "".join(f"key{index}: value{index}\n" for index in range(size))
    return {
        "hullwright.yaml": RELEASE,
        "values.yaml": f"mark: {mark}\n{keys}",
        "app/Chart.yaml": CHART,
        "app/templates/all.yaml": manifest("v1", "ConfigMap", "app", data={"mark": "{{ .Values.mark }}"}),
    }


def template_objects(size: int, mark: str) -> Files:
    """One template that makes an object of each item in the chart's values."""
    one = manifest("v1", "ConfigMap", "{{ .name }}", data={"mark": "{{ $.Values.mark }}"})
    return {
        "hullwright.yaml": RELEASE,
        "values.yaml": f"mark: {mark}\n",
        "app/Chart.yaml": CHART,
        "app/values.yaml": "items:\n" + "".join(f"- name: item{index}\n" for index in range(size)),
        "app/templates/all.yaml": f"{{{{ range .Values.items }}}}\n{one}{{{{ end }}}}\n",
    }


def sync_waves(size: int, mark: str) -> Files:
    """Applications in five sync waves, of which one changes."""

    def application(name: str, wave: int) -> str:
        spec = {
            "project": "default",
            "source": {"repoURL": "https://git.invalid/inputs", "path": name},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
        }
        marks = {"argocd.argoproj.io/sync-wave": str(wave)}
        metadata: dict[str, object] = {"namespace": "argocd", "annotations": marks}
        return manifest("argoproj.io/v1alpha1", "Application", name, metadata, spec=spec)

    names = [f"app{index}" for index in range(size)]
    return {
        "hullwright.yaml": "version: 2\nname: inputs\nrepository: https://git.invalid/inputs\n"
        "workloads: {root: {argocd: root.yaml}}\n",
        "root.yaml": application("apps", 0),
        "apps/all.yaml": "".join(application(name, index % 5) for index, name in enumerate(names)),
        **{f"{name}/all.yaml": manifest("v1", "ConfigMap", name) for name in names},
        "app0/all.yaml": manifest("v1", "ConfigMap", "app0", data={"mark": mark}),
    }


def services(size: int, mark: str) -> Files:
    """Deployments with a Service each in one namespace, beside the unit that changes."""

    def pair(name: str) -> str:
        labels = {"app": name}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}}
        deployment = manifest(
            "apps/v1", "Deployment", name, spec={"selector": {"matchLabels": labels}, "template": pod}
        )
        return deployment + manifest("v1", "Service", name, spec={"selector": labels, "ports": [{"port": 80}]})

    return {
        "hullwright.yaml": "version: 2\nname: inputs\nworkloads: {many: {path: many.yaml}, one: {path: one.yaml}}\n",
        "many.yaml": "".join(pair(f"app{index}") for index in range(size)),
        "one.yaml": manifest("v1", "ConfigMap", "one", data={"mark": mark}),
    }


def changed_units(size: int, mark: str) -> Files:
    """Workloads that all change."""
    names = [f"app{index}" for index in range(size)]
    project = {"version": 2, "name": "inputs", "workloads": {name: {"path": f"{name}.yaml"} for name in names}}
    files = {f"{name}.yaml": manifest("v1", "ConfigMap", name, data={"mark": mark}) for name in names}
    return {"hullwright.yaml": json.dumps(project, indent=1), **files}


INPUTS = {values_keys: 2000, template_objects: 200, sync_waves: 500, services: 300, changed_units: 100}


def seconds(hullwright: Path, make: Callable[[int, str], Files], size: int) -> float:
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-") as scratch:
        for side in ("before", "after"):
            for name, text in make(size, side).items():
                Path(scratch, side, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, side, name).write_text(text)
        environment = {**os.environ, "HULLWRIGHT_CACHE_DIR": str(cache_with_only_programs(Path(scratch, "cache")))}
        command = [str(hullwright), "--offline", "-C", "after", "check", "--base-dir", "before", "--format=json"]
        started = time.monotonic()
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{make.__name__} of {size}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hullwright", type=lambda path: Path(path).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    figures: list[tuple[str, float, float | None]] = []
    for make, size in INPUTS.items():
        sizes = (size, 10 * size)
        rounds = [[seconds(arguments.hullwright, make, one) for one in sizes] for _ in range(arguments.rounds)]
        small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
        figures.append((f"{make.__name__}, seconds for {size}", small, None))
        figures.append((f"{make.__name__}, ten times as many", large / small, GROWTH_TARGET))
    return judge(figures)


if __name__ == "__main__":
    sys.exit(main())
