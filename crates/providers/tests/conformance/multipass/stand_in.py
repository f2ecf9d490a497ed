#!/usr/bin/python3 -IS
"""Plays the `multipass` command, as far as hullwright uses it. It boots nothing.

Options, states, JSON and messages follow the client and daemon of Multipass 1.16. Each instance is a file in the
folder `instances` beside this program.
"""

import argparse
import fcntl
import json
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

INSTANCES = Path(sys.argv[0]).parent / "instances"
LEAST = {"cpus": 1, "memory": 128 << 20, "disk": 512 << 20}
IMAGES = ["22.04", "24.04", "jammy", "noble", "lts", "debian"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("list").add_argument("--format", choices=["json"], required=True)
    verbs.add_parser("set").add_argument("setting")
    launch = verbs.add_parser("launch", allow_abbrev=False)
    launch.add_argument("image", choices=IMAGES)
    launch.add_argument("--name", required=True)
    launch.add_argument("--cloud-init", choices=["-"], required=True)
    for number in [*LEAST, "timeout"]:
        launch.add_argument(f"--{number}", type=int, required=True)
    for verb in ["start", "stop", "recover", "delete"]:
        verbs.add_parser(verb, allow_abbrev=False).add_argument("name")
    verbs.choices["start"].add_argument("--timeout", type=int)
    verbs.choices["delete"].add_argument("--purge", action="store_true")
    return parser.parse_args()


def fail(message: str) -> NoReturn:
    print(f"{sys.argv[1]} failed: {message}", file=sys.stderr)
    sys.exit(2)


def load(name: str) -> Any:
    if not (INSTANCES / name).exists():
        fail(f'instance "{name}" does not exist')
    return json.loads((INSTANCES / name).read_text())


def save(name: str, instance: Any) -> None:
    draft = INSTANCES.with_name("draft")
    draft.write_text(json.dumps(instance))
    draft.replace(INSTANCES / name)


def listed(name: str) -> Any:
    instance = load(name)
    addresses = [instance["address"], "10.244.0.1"] if instance["state"] == "Running" else []
    return {"name": name, "state": instance["state"], "ipv4": addresses, "release": "Ubuntu 24.04 LTS"}


def launch(args: argparse.Namespace, names: list[str]) -> None:
    if not re.fullmatch(r"[a-zA-Z]([a-zA-Z0-9-]*[a-zA-Z0-9])?", args.name):
        fail(f"Invalid instance name supplied: {args.name}")
    if args.name in names:
        fail(f'instance "{args.name}" already exists')
    size = {key: getattr(args, key) for key in LEAST}
    if any(size[key] < LEAST[key] for key in LEAST):
        fail("Invalid arguments supplied")
    # The daemon reads any YAML, but it must be a mapping. hullwright writes JSON below a comment.
    config = json.loads(sys.stdin.read().partition("\n")[2])
    if not isinstance(config, dict):
        fail("Could not load cloud-init configuration")
    if "user" in config:
        fail("timed out waiting for response")  # The daemon logs in to the default account.
    taken = [load(name)["address"] for name in names]
    address = next(free for last in range(2, 255) if (free := f"127.64.0.{last}") not in taken)
    save(args.name, {"state": "Running", "address": address, "image": args.image, "config": config, **size})


def set_size(setting: str) -> None:
    match = re.fullmatch(r"local\.(.+)\.(cpus|memory|disk)=(\d+)", setting)
    if not match:
        fail(f"Unrecognized settings key: '{setting}'")
    name, key, value = match[1], match[2], int(match[3])
    instance = load(name)
    if instance["state"] != "Stopped":
        fail("Instance must be stopped for modification")
    if value < (instance[key] if key == "disk" else LEAST[key]):
        fail(f"Invalid setting '{setting}'")
    save(name, {**instance, key: value})


def change_state(args: argparse.Namespace) -> None:
    instance = load(args.name)
    state = instance["state"]
    if args.verb == "delete" and args.purge:
        (INSTANCES / args.name).unlink()
    elif args.verb == "recover":
        save(args.name, {**instance, "state": "Stopped" if state == "Deleted" else state})
    elif state == "Deleted":
        fail(f'instance "{args.name}" is deleted')
    elif args.verb == "stop" and state == "Suspended":
        fail(f"Cannot shut down suspended instance {args.name}.")
    else:
        save(args.name, {**instance, "state": {"start": "Running", "stop": "Stopped", "delete": "Deleted"}[args.verb]})


def main() -> None:
    args = arguments()
    INSTANCES.mkdir(exist_ok=True)
    with INSTANCES.with_name("daemon").open("w") as daemon:
        fcntl.flock(daemon, fcntl.LOCK_EX)
        names = sorted(file.name for file in INSTANCES.iterdir())
        if args.verb == "list":
            print(json.dumps({"list": [listed(name) for name in names]}))
        elif args.verb == "launch":
            launch(args, names)
        elif args.verb == "set":
            set_size(args.setting)
        else:
            change_state(args)


main()
