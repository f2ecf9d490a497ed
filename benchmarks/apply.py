#!/usr/bin/env python3
"""Time from nothing to a served page, against a baseline script and an Ansible playbook, turn by turn in one run.

BASELINE brings up the same three nodes by itself and prints a JSON line whose `serving` is its time in seconds.
Needs root and ansible-playbook. Exits 1 if a ratio misses its target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from local_cluster import LocalCluster, fetch_page, new_project
from measuring import judge, watch

PLAYBOOK = Path(__file__).with_name("playbook") / "cluster.yml"
MACHINES = ["bench-control-1", "bench-workers-1", "bench-workers-2"]


def with_hullwright(cluster: LocalCluster) -> dict[str, float]:
    with cluster.destroyed_afterwards():
        serving, first = cluster.serve()
        cluster.run("plan", "--exit-code")
        again = cluster.run("apply", "--yes")
    megabytes = max(first.megabytes, again.megabytes)
    return {"serving": serving, "done": first.seconds, "no_change": again.seconds, "megabytes": megabytes}


def with_ansible(cluster: LocalCluster) -> float:
    """Ansible makes no machines, so it is given hullwright's, with the programs and images already on them."""
    with cluster.destroyed_afterwards():
        started = time.monotonic()
        cluster.run("apply", "--yes", *(f"--only=machine/{name}" for name in MACHINES))
        making = time.monotonic() - started
        hosts = {
            name: {"ansible_host": address, "pod_range": f"10.244.{index}.0/24"}
            for index, (name, address) in enumerate(cluster.addresses().items())
        }
        inventory = cluster.folder / "inventory.json"
        inventory.write_text(json.dumps({"all": {"hosts": hosts, "vars": {"state": str(cluster.state)}}}))
        settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_HOME": str(cluster.folder / "ansible")}
        started = time.monotonic()
        watch(["ansible-playbook", f"--inventory={inventory}", str(PLAYBOOK)], {**os.environ, **settings})
        fetch_page(hosts[MACHINES[0]]["ansible_host"])
        return making + time.monotonic() - started


def with_empty_caches(binary: Path) -> float:
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-", dir="/var/tmp") as scratch:
        folders = {"HULLWRIGHT_CACHE_DIR": f"{scratch}/cache", "HULLWRIGHT_LOCAL_DIR": f"{scratch}/local"}
        with new_project(binary, {**os.environ, **folders}) as cluster, cluster.destroyed_afterwards():
            return cluster.serve()[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hullwright", type=Path)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cold", action="store_true", help="also run once with empty caches, downloads included")
    arguments = parser.parse_args()
    rounds = []
    with new_project(arguments.hullwright) as cluster:
        cluster.run("doctor", "--fetch")
        cluster.run("plan")
        for _ in range(arguments.rounds):
            baseline = json.loads(subprocess.check_output([arguments.baseline.resolve()]))["serving"]
            rounds.append({"baseline": baseline, **with_hullwright(cluster), "ansible": with_ansible(cluster)})
            print(json.dumps({name: round(value, 2) for name, value in rounds[-1].items()}), flush=True)
    median = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    figures: list[tuple[str, float, float | None]] = [
        *(
            (f"time to serving / baseline, round {number}", one["serving"] / one["baseline"], 0.5)
            for number, one in enumerate(rounds, 1)
        ),
        ("time until apply is done / baseline", median["done"] / median["baseline"], None),
        ("time to serving / Ansible", median["serving"] / median["ansible"], None),
        ("no-change apply / time to serving", median["no_change"] / median["serving"], 0.1),
        ("peak memory, MB", max(one["megabytes"] for one in rounds), 100),
    ]
    if arguments.cold:
        cold = with_empty_caches(arguments.hullwright)
        figures += [("cold, s", cold, None), ("cold / warm", cold / median["serving"], None)]
    return judge(figures)


if __name__ == "__main__":
    sys.exit(main())
