#!/usr/bin/env python3
"""Replays the history of git repositories through `hullwright check`, each commit against its first parent.

Prints how many commits get an error, get a warning, or are not checked. Arguments after `--` go to `check`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, TextIO

COLUMNS = ["commits", "rehearsed", "error", "warning", "not checked", "no report"]
# These say what `check` could not know, and accuse the change of nothing.
DISCLOSURES = {"assumed", "change-not-checked", "encrypted", "not-rendered", "unknown-values"}


def git(folder: Path, *words: str) -> str:
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout


def columns_of(report: dict[str, Any]) -> tuple[set[str], list[dict[str, Any]]]:
    """The columns that a commit counts in, and its new findings."""
    new = [finding for finding in report["findings"] if finding["new"]]
    accusing = [
        one for one in new if one["rule"] not in DISCLOSURES or (one["rule"], one["severity"]) == ("encrypted", "error")
    ]
    columns = {finding["severity"] for finding in accusing}
    if any(finding["rule"] == "change-not-checked" for finding in new):
        columns.add("not checked")
    if any(unit["status"] == "checked" for unit in report["units"]):
        columns.add("rehearsed")
    return columns, accusing


def replay(check: list[str], source: str, count: int, findings: TextIO) -> Counter[str]:
    """`source` is a repository's address or folder, perhaps with `#REVISION` for the last commit to replay."""
    address, _, revision = source.partition("#")
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        git(Path.cwd(), "clone", "--quiet", "--no-checkout", "--", address, str(clone))
        listed = ["rev-list", "--first-parent", "--min-parents=1", f"--max-count={count}", revision or "HEAD"]
        for commit in reversed(git(clone, *listed, "--", "*.yaml", "*.yml", ":!.*").split()):
            git(clone, "checkout", "--quiet", "--force", commit)
            command = [*check, "-C", str(clone), "--base", f"{commit}^", "--format", "json"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            has_report = done.returncode in (0, 1)
            columns, new = (
                columns_of(json.loads(done.stdout)) if has_report else ({"no report"}, [{"message": done.stdout}])
            )
            tally.update(columns | {"commits"})
            print(
                json.dumps({"repository": address, "commit": commit, "columns": sorted(columns), "findings": new}),
                file=findings,
                flush=True,
            )
    return tally


def split_arguments(words: list[str]) -> tuple[list[str], list[str]]:
    """Those before `--`, and those after it."""
    at = words.index("--") if "--" in words else len(words)
    return words[:at], words[at + 1 :]


def main() -> None:
    own, passed = split_arguments(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hullwright", type=Path)
    parser.add_argument("repositories", nargs="+", metavar="REPOSITORY[#REVISION]")
    parser.add_argument(
        "--commits", type=int, default=100, help="of each repository, the last that change YAML outside hidden folders"
    )
    parser.add_argument(
        "--findings", type=Path, required=True, help="gets a line of JSON for each commit, to judge its findings by"
    )
    args = parser.parse_args(own)
    total: Counter[str] = Counter()
    print(*COLUMNS, "repository", sep="\t")
    with args.findings.open("w") as findings:
        for source in args.repositories:
            tally = replay([str(args.hullwright.resolve()), "check", *passed], source, args.commits, findings)
            print(*(tally[column] for column in COLUMNS), source, sep="\t", flush=True)
            total += tally
    print(*(total[column] for column in COLUMNS), "all", sep="\t")


if __name__ == "__main__":
    main()
