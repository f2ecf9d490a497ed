#!/usr/bin/env python3
"""Time `hullwright render` and `check` beside flux-local and kubeconform, on one repository and one change.

REPOSITORY is a copy of onedr0p/home-ops, and CHARTS a folder with its charts; neither is written to. Nothing uses a
network. flux-local runs the helm and kustomize that hullwright pins. It cannot be given a folder of charts, so its helm
is a script that puts the local chart in place of a registry's, and renders nothing for one that is not there.
kubeconform gets hullwright's render, and schemas that are made from the API server's and from the rendered CRDs.
"""

import argparse
import itertools
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from api_server import ApiServer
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
Figure = tuple[str, float, float | None]


def with_real_programs(folder: Path, flux: Path, charts: Path) -> str:
    """A PATH for flux-local."""
    folder.mkdir()
    (folder / "flux").symlink_to(flux)
    (folder / "kustomize").symlink_to(program("kustomize-*/bin/kustomize"))
    helm = shlex.quote(program("*-helm-4*/bin/helm"))
    (folder / "helm").write_text(HELM.format(charts=shlex.quote(str(charts)), helm=helm))
    (folder / "helm").chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def standalone(schema: Any, definitions: dict[str, Any]) -> Any:
    """A schema without references, in which any value may be null, as kubeconform's own are."""
    if not isinstance(schema, dict):
        return schema
    if isinstance(reference := schema.get("$ref"), str):
        name = reference.rsplit("/", 1)[1]
        return {} if name.endswith(("IntOrString", "Quantity")) else standalone(definitions[name], definitions)
    inner = {key: standalone(value, definitions) for key, value in schema.items()}
    return inner | ({"type": [inner["type"], "null"]} if isinstance(inner.get("type"), str) else {})


def schemas(scratch: Path, objects: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each with the name of its file. That of CRDs themselves refers to itself, and is left out."""
    server = ApiServer(scratch / "server")
    with server.running():
        definitions = json.loads(server.exchange("GET", "/openapi/v2")[1])["definitions"]
    for definition in definitions.values():
        for kind in definition.get("x-kubernetes-group-version-kind", []):
            if not kind["kind"].startswith("CustomResourceDefinition"):
                name = f"{kind['group'] or kind['version']}_{kind['kind'].lower()}_{kind['version']}"
                yield name, standalone(definition, definitions)
    for crd in (one["spec"] for one in objects if one["kind"] == "CustomResourceDefinition"):
        for version in crd["versions"]:
            name = f"{crd['group']}_{crd['names']['kind'].lower()}_{version['name']}"
            yield name, standalone(version["schema"]["openAPIV3Schema"], {})


def kubeconform_seconds(kubeconform: Path, scratch: Path, units: list[Any], rounds: int) -> dict[str, float]:
    everything = [one for unit in units for one in unit["manifests"]]
    changed = [one for unit in units if unit["id"].endswith("/atuin") for one in unit["manifests"]]
    (scratch / "schemas").mkdir()
    for name, schema in schemas(scratch, everything):
        (scratch / "schemas" / f"{name}.json").write_text(json.dumps(schema))
    location = scratch / "schemas" / "{{.Group}}_{{.ResourceKind}}_{{.ResourceAPIVersion}}.json"
    file, seconds = scratch / "objects.yaml", {}
    command = [str(kubeconform), "-summary", "-ignore-missing-schemas", f"-schema-location={location}", str(file)]
    for name, objects in {"all objects": everything, "the changed units' objects": changed}.items():
        file.write_text("".join(f"---\n{json.dumps(one)}\n" for one in objects))
        seconds[name] = statistics.median(watch(command).seconds for _ in range(rounds))
        print(subprocess.check_output(command, text=True), end="")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("hullwright", "repository", "charts", "flux_local", "flux", "kubeconform"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-") as folder:
        scratch = Path(folder)
        before, after, cache = scratch / "before", scratch / "after", cache_with_only_programs(scratch / "cache")
        for side in (before, after):
            shutil.copytree(arguments.repository, side, ignore=shutil.ignore_patterns(".git"))
            subprocess.run(["chmod", "-R", "u+w", side], check=True)
            subprocess.run(["git", "init", "--quiet", side], check=True)
        release, limits = (before / RELEASE).read_text(), itertools.count(600)
        path = with_real_programs(scratch / "bin", arguments.flux, arguments.charts)
        environment = {**os.environ, "HULLWRIGHT_CACHE_DIR": str(cache), "PATH": path}

        def on_a_new_change(command: list[str]) -> float:
            (after / RELEASE).write_text(release.replace(OLD, f"memory: {next(limits)}Mi"))
            return watch(command, environment).seconds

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
        (after / RELEASE).write_text(release.replace(OLD, NEW))
        if (
            NEW
            not in subprocess.run(
                works["one change"][0], env=environment, capture_output=True, text=True, check=True
            ).stdout
        ):
            sys.exit("flux-local's diff lacks the change")
        figures: list[Figure] = []
        for work, (peer, own) in works.items():
            rounds = []
            for _ in range(arguments.rounds):
                shutil.rmtree(cache / "sources", ignore_errors=True)
                rounds.append([on_a_new_change(command) for command in (peer, own, own)])
            reference, cold, warm = (statistics.median(column) for column in zip(*rounds, strict=True))
            figures.append((f"{work}: flux-local, seconds", reference, None))
            figures.append((f"{work}: hullwright to that, only programs cached", cold / reference, 1))
            figures.append((f"{work}: hullwright to that, other renders cached", warm / reference, 1))
        rendered = subprocess.check_output([*ours, "render", "--format=json"], env=environment, stderr=subprocess.PIPE)
        units = json.loads(rendered)["units"]
        for name, seconds in kubeconform_seconds(arguments.kubeconform, scratch, units, arguments.rounds).items():
            figures.append((f"kubeconform on {name}, seconds", seconds, None))
            figures.append(("check with cached renders to that", warm / seconds, None))
    return judge(figures)


if __name__ == "__main__":
    sys.exit(main())
