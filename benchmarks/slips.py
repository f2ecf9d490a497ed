#!/usr/bin/env python3
"""Plants seeded slips in Flux and Argo CD repositories, one at a time, and counts those that `hullwright check` finds.

A slip is caught if a new finding points at its line. Arguments after `--` go to `render` and `check`.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from history import columns_of, split_arguments


def misspelt(word: str, draw: random.Random) -> str:
    """With two letters swapped, or one dropped or doubled."""
    places = [at for at in range(1, len(word) - 1) if word[at : at + 2].isalpha() and word[at] != word[at + 1]]
    if not places:
        return word + "x"
    at = draw.choice(places)
    return (
        word[:at] + draw.choice([word[at + 1] + word[at], word[at + 1], word[at] + word[at : at + 2]]) + word[at + 2 :]
    )


@dataclass
class Slip:
    """Changes the first group of `pattern`, in a line whose enclosing keys match `within`."""

    name: str
    within: str
    pattern: str
    change: Callable[[str, random.Random], str] = misspelt


NAME = r"([a-z][a-z0-9-]{3,})\s*$"
SLIPS = [
    Slip("kind", r"^$", r"^kind: (\w+)"),
    Slip("API group", r"^$", r"^apiVersion: ([a-z.]+)/"),
    Slip("field", r"^spec(\.\w+)?$", r"^\s+([a-z]\w{3,}):"),
    Slip("indentation", r"^spec\.\w+$", r"^\s+?(  )\w+: \S", lambda *_: ""),
    Slip("tab", r"^spec", r"^( +)\w+: \S", lambda *_: "\t"),
    Slip("namespace", r"^(metadata|spec|spec\.destination)$", r"^\s+(?:namespace|targetNamespace): " + NAME),
    Slip("source or dependency", r"(sourceRef|chartRef|dependsOn)$", r"^[\s-]+name: " + NAME),
    Slip(
        "reference",
        r"(secretRef|KeyRef|StoreRef|issuerRef|parentRefs|backendRefs|service|configMap|roleRef)$",
        r"^[\s-]+name: " + NAME,
    ),
    Slip("path", r"^spec(\.sources?)?$", r"^\s+path: \S*/([\w-]{4,})\S*\s*$"),
    Slip("listed file", r"^resources$", r"^\s*- (?:\./)?([\w-]{4,})[\w./-]*\s*$"),
    Slip(
        "type",
        r"^spec",
        r"^[\s-]+(?:prune|wait|selfHeal|replicas|port|retries): (true|false|\d+)\s*$",
        lambda old, _: f'"{old}"',
    ),
    Slip("duration", r"^spec$", r"^\s+(?:interval|timeout): \d+([hms])\s*$", lambda *_: "min"),
]
# Their content is the chart's or the patch's business.
FREE_FORM = re.compile(r"\b(values|valuesObject|patch|patches|data|substitute|labels|annotations|openAPIV3Schema)\b")


def places(slip: Slip, text: str) -> list[tuple[int, re.Match[str]]]:
    found, above = [], list[tuple[int, str]]()
    for number, line in enumerate(text.splitlines()):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        depth = len(line) - len(line.lstrip(" -"))
        above = [] if line.startswith("---") else [(own, key) for own, key in above if own < depth]
        within = ".".join(key for _, key in above)
        if re.search(slip.within, within) and not FREE_FORM.search(within) and (match := re.search(slip.pattern, line)):
            found.append((number, match))
        if key := re.match(r"[ -]*([\w.-]+):", line):
            above.append((depth, key[1]))
    return found


def files_in_use(command: list[str], repository: Path) -> list[Path]:
    """The manifests that are rendered, and the kustomization files beside them."""
    rendered = subprocess.run([*command, "render"], capture_output=True, text=True, check=False).stdout
    files = {repository / name for name in re.findall(r"(?m)^# .*, from (\S+\.ya?ml):\d+$", rendered)}
    files |= {file.with_name("kustomization.yaml") for file in files}
    return sorted(
        file for file in files if file.is_file() and "ENC[" not in file.read_text() and "templates" not in file.parts
    )


def plant(hullwright: list[str], repository: Path, rounds: int, seed: int, tally: Counter[tuple[str, str]]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        before, after = (
            Path(shutil.copytree(repository, Path(scratch, side), copy_function=shutil.copyfile))
            for side in ("before", "after")
        )
        command = [*hullwright, "-C", str(after)]
        files = files_in_use(command, after)
        Path(after, "hullwright.lock").unlink(missing_ok=True)
        for slip in SLIPS:
            draw = random.Random(f"{seed} {repository.name} {slip.name}")
            every = [(file, *place) for file in files for place in places(slip, file.read_text())]
            for file, number, match in draw.sample(every, min(rounds, len(every))):
                original, name = file.read_text(), str(file.relative_to(after))
                lines = original.splitlines(keepends=True)
                lines[number] = (
                    lines[number][: match.start(1)] + slip.change(match[1], draw) + lines[number][match.end(1) :]
                )
                file.write_text("".join(lines))
                done = subprocess.run(
                    [*command, "check", "--base-dir", before, "--format", "json"],
                    capture_output=True,
                    text=True,
                    check=False,
                )
                file.write_text(original)
                findings = columns_of(json.loads(done.stdout))[1] if done.returncode in (0, 1) else []
                is_caught = any((finding["file"], finding["line"]) == (name, number + 1) for finding in findings)
                outcome = "caught" if is_caught else "elsewhere" if findings else "missed"
                tally[slip.name, outcome] += 1
                if not is_caught:
                    said = [f"{finding['rule']} {finding['file']}:{finding['line']}" for finding in findings[:3]]
                    print(
                        f"{outcome}: {repository.name}/{name}:{number + 1}: {lines[number].strip()} {said}", flush=True
                    )


def main() -> None:
    own, passed = split_arguments(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hullwright", type=Path)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=1, help="slips of each sort in each repository")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(own)
    tally: Counter[tuple[str, str]] = Counter()
    for repository in args.repositories:
        plant([str(args.hullwright.resolve()), *passed], repository, args.rounds, args.seed, tally)
    outcomes = ["caught", "elsewhere", "missed"]
    print(*outcomes, "slip", sep="\t")
    for slip in SLIPS:
        print(*(tally[slip.name, outcome] for outcome in outcomes), slip.name, sep="\t")
    print(*(sum(tally[slip.name, outcome] for slip in SLIPS) for outcome in outcomes), "all", sep="\t")


if __name__ == "__main__":
    main()
