"""Hosts that exist only in memory, behind an `ssh` of ours, and a slow link to their cluster's real API server.

A host reads the calls that hullwright's scripts end with, and runs none: it keeps the files that they write, reports
those as its facts, and registers a Ready node where kubeadm would. A script that it does not know fails.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import re
import shlex
import threading
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from api_server import ApiServer

ROUND_TRIP = 0.05
CONTROL_PLANE = IPv4Address("127.1.0.1")
SSH = """#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\\0' $# "$@" "$(</dev/stdin)" >&3
read -r outcome <&3
[[ $outcome != fine ]] || exec cat <&3
cat <&3 >&2
exit 1
"""
# As `programs::Script` writes a variable or a call.
STATEMENT = re.compile(r"^(\w+)=?((?: |'[^']*'|\\')*)$", re.MULTILINE)
NOTES = {name: f"/etc/hullwright/{name}" for name in ("artifacts", "membership", "version", "control-plane")}
SYSTEM = "/api/v1/namespaces/kube-system"
RBAC = "rbac.authorization.k8s.io/v1"
DNS_NAME = {"name": "coredns", "namespace": "kube-system"}
DNS_CONTAINER = {"name": "dns", "image": "dns", "readinessProbe": {"tcpSocket": {"port": 53}}}
DNS_POD = {"metadata": {"labels": {"k8s-app": "kube-dns"}}, "spec": {"containers": [DNS_CONTAINER]}}


def parts(name: str, binding: str) -> list[dict[str, Any]]:
    """What kubeadm makes for CoreDNS and for kube-proxy alike."""
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": binding}
    metadata = {"name": name, "namespace": "kube-system"}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": RBAC, "kind": "ClusterRoleBinding", "metadata": {"name": binding}, "roleRef": role},
    ]


DNS = [
    *parts("coredns", "system:coredns"),
    {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {**DNS_NAME, "name": "kube-dns"},
        "spec": {"ports": [{"port": 53}]},
    },
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": DNS_NAME,
        "spec": {"selector": {"matchLabels": {"k8s-app": "kube-dns"}}, "template": DNS_POD},
    },
]


def now() -> str:
    return time.strftime("%FT%TZ", time.gmtime())


@dataclass
class Host:
    address: str
    server: ApiServer
    files: dict[str, str] = field(default_factory=dict)
    records: dict[str, str] = field(default_factory=dict)

    def preflight_facts(self) -> list[str]:
        passing = "system debian 13,architecture amd64,systemd yes,memory-cgroup yes,cores 4,memory-kib 8000000"
        own = f"clock {int(time.time())},identity {self.address},addresses {self.address},free-kib 90000000"
        records = [f"{name} {text}" for name, text in self.records.items()]
        return [*passing.split(","), *own.split(","), "host-key ssh-ed25519 AAAA", *records]

    def facts(self) -> list[str]:
        notes = {**NOTES, "record": "/etc/hullwright/node.json"}
        facts = [f"{name} {self.files[path].strip()}" for name, path in notes.items() if path in self.files]
        facts += [f"file {hashlib.sha256(text.encode()).hexdigest()}  {path}" for path, text in self.files.items()]
        units = ["containerd", "hullwright-network", "kubelet"] if self.files else []
        facts += ["encrypted yes"] if NOTES["control-plane"] in self.files else []
        booted = "booted Thu 1970-01-01 00:00:01 UTC"
        return [booted, "architecture amd64", *facts, *(f"active {unit}.service" for unit in units)]

    def send(self, method: str, path: str, body: object) -> None:
        if (status := self.server.request(method, path, body)) >= 300:
            raise ValueError(f"{method} {path} got {status}")

    def run_pod(self, name: str, pod: dict[str, Any]) -> None:
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name, "controller": True}
        metadata = {**pod["metadata"], "name": name, "ownerReferences": [owner]}
        self.send("POST", f"{SYSTEM}/pods", {**pod, "metadata": metadata})
        container = {**pod["spec"]["containers"][0], "ready": True, "state": {"running": {"startedAt": now()}}}
        self.send("PATCH", f"{SYSTEM}/pods/{name}/status", {"status": {"containerStatuses": [container]}})

    def become_node(self) -> None:
        name = json.loads(self.records["claim"])["tags"]["name"]
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now()}
        self.send("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": {"conditions": [ready]}})
        spec = {"nodeName": name, "containers": [{"name": "proxy", "image": "proxy"}]}
        self.run_pod(f"kube-proxy-{name}", {"metadata": {"labels": {"k8s-app": "kube-proxy"}}, "spec": spec})

    def install_kube_proxy(self) -> None:
        paths = [f"{SYSTEM}/configmaps", f"{SYSTEM}/serviceaccounts", f"/apis/{RBAC}/clusterrolebindings"]
        for path, part in zip(paths, parts("kube-proxy", "kubeadm:node-proxier"), strict=True):
            self.send("POST", path, part)
        labels = {"k8s-app": "kube-proxy"}
        spec = {"selector": {"matchLabels": labels}, "template": {**DNS_POD, "metadata": {"labels": labels}}}
        daemon_set = {"metadata": {"name": "kube-proxy"}, "spec": spec}
        self.send("POST", "/apis/apps/v1/namespaces/kube-system/daemonsets", daemon_set)

    def run_dns(self) -> None:
        """Stands in for the controllers, once hullwright has applied the Deployment."""
        deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
        while (answer := self.server.exchange("GET", deployment))[0] == HTTPStatus.NOT_FOUND:
            time.sleep(ROUND_TRIP)
        available = {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}
        self.send("PATCH", f"{deployment}/status", {"status": available})
        self.run_pod("coredns", json.loads(answer[1])["spec"]["template"])

    async def form(self, inputs: dict[str, list[str]]) -> None:
        self.files[NOTES["membership"]] = "member"
        self.files[NOTES["version"]] = inputs["version"][0]
        self.files["/etc/hullwright/api-address"] = inputs["api_host"][0] + "\n"
        if inputs["is_control_plane"] == ["true"]:
            self.files[NOTES["control-plane"]] = inputs["settings_digest"][0]
        await asyncio.to_thread(self.become_node)

    async def answer(self, command: str, script: str) -> list[str]:
        tail = script.partition("# Inputs and calls\n")[2]
        statements = [(name, shlex.split(words)) for name, words in STATEMENT.findall(tail)]
        calls = dict(statements)
        written = {it[0]: base64.b64decode(it[1]).decode() for name, it in statements if name == "write_managed_file"}
        written |= {it[0]: it[2] for name, it in statements if name == "write_file"}
        self.files.update(written)
        if "preflight_facts" in calls:
            return self.preflight_facts()
        if "init_cluster" in calls:
            await asyncio.to_thread(self.install_kube_proxy)
            await self.form(calls)
            return [*self.facts(), *calls["echo"], self.server.kubeconfig()]
        if "node_facts" in calls:
            return self.facts()
        if "--print-manifest" in calls.get("init_phase", []):
            threading.Thread(target=self.run_dns, daemon=True).start()
            return [f"--- {json.dumps(document)}" for document in DNS]
        if calls.get("cat") == ["/etc/kubernetes/admin.conf"] and NOTES["membership"] in self.files:
            return [self.server.kubeconfig()]
        if "claim_host" in calls:
            self.records["claim"] = calls["claim_host"][0]
        elif "write_record" in calls:
            name, text = calls["write_record"]
            self.records[name] = text
        elif "join_cluster" in calls:
            await self.form(calls)
        elif not written and "receive_file" not in command:
            raise ValueError(f"the simulated host does not know this: {command}\n{tail or script}")
        return []


@dataclass
class Gauge:
    current: int = 0
    peak: int = 0

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.current += 1
        self.peak = max(self.peak, self.current)
        try:
            yield
        finally:
            self.current -= 1


async def forward_slowly(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    """Delays each piece by half a round trip, without holding back those behind it."""

    def deliver(piece: bytes) -> None:
        if not target.is_closing():
            target.write(piece)

    with contextlib.suppress(ConnectionError):
        while piece := await source.read(1 << 18):
            asyncio.get_running_loop().call_later(ROUND_TRIP / 2, deliver, piece)
    await asyncio.sleep(ROUND_TRIP)
    target.close()


@dataclass
class Network:
    server: ApiServer
    hosts: dict[str, Host] = field(default_factory=dict)
    logins: Gauge = field(default_factory=Gauge)
    api_connections: Gauge = field(default_factory=Gauge)

    async def login(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        count = int((await reader.readuntil(b"\0"))[:-1])
        *words, script = [(await reader.readuntil(b"\0"))[:-1].decode() for _ in range(count + 1)]
        address = words[words.index("--") + 1]
        if "-G" in words:
            lines = ["fine", "user root", f"hostname {address}"]
        else:
            with self.logins.held():
                await asyncio.sleep(ROUND_TRIP)
                host = self.hosts.setdefault(address, Host(address, self.server))
                try:
                    lines = ["fine", *await host.answer(words[-1], script)]
                except ValueError as error:
                    lines = ["failed", str(error)]
        writer.write("".join(f"{line}\n" for line in lines).encode())
        writer.close()

    async def reach_api(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with self.api_connections.held():
            await asyncio.sleep(ROUND_TRIP)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.server.port)
            await asyncio.gather(forward_slowly(reader, far_writer), forward_slowly(far_reader, writer))

    @contextlib.asynccontextmanager
    async def listening(self, ssh: Path) -> AsyncIterator[None]:
        """Writes the program `ssh`, which reaches the hosts until this ends."""
        async with (
            await asyncio.start_server(self.login, "127.0.0.1", limit=1 << 24) as logins,
            await asyncio.start_server(self.reach_api, str(CONTROL_PLANE), 6443),
        ):
            ssh.write_text(SSH.format(port=logins.sockets[0].getsockname()[1]))
            ssh.chmod(0o755)
            yield
            while self.api_connections.current:
                await asyncio.sleep(ROUND_TRIP)
