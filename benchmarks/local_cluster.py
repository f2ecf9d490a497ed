"""The project that `hullwright init` writes, sealed, in a scratch folder."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measuring import Usage, watch

NODE_PORT = 30080


@dataclass
class LocalCluster:
    binary: Path
    folder: Path
    environment: dict[str, str] | None = None

    @property
    def project_file(self) -> Path:
        return self.folder / "hullwright.yaml"

    @property
    def state(self) -> Path:
        return self.folder / ".hullwright/default"

    def run(self, *arguments: str) -> Usage:
        return watch([str(self.binary), "-C", str(self.folder), *arguments], self.environment)

    def addresses(self) -> dict[str, str]:
        """By machine."""
        command = [str(self.binary), "-C", str(self.folder), "status", "--format=json"]
        status = json.loads(subprocess.check_output(command, env=self.environment))
        return {machine["name"]: machine["address"] for machine in status["machines"]}

    def serve(self, *options: str) -> tuple[float, Usage]:
        """Applies the project. Returns the seconds until its page was first fetched, and the usage of `apply`."""
        started, kubeconfig = time.monotonic(), self.state / "kubeconfig"
        with ThreadPoolExecutor() as pool:
            applying = pool.submit(self.run, "apply", "--yes", *options)
            while not kubeconfig.exists() and not applying.done():
                time.sleep(0.1)
            if not kubeconfig.exists():
                applying.result()
            server = re.search(r"https://([\d.]+):", kubeconfig.read_text())
            fetch_page(server[1] if server else sys.exit("the kubeconfig names no server"))
            return time.monotonic() - started, applying.result()

    @contextlib.contextmanager
    def destroyed_afterwards(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.run("destroy", "--yes")


def fetch_page(address: str) -> None:
    for _ in range(1200):
        connection = http.client.HTTPConnection(address, NODE_PORT, timeout=1)
        with contextlib.suppress(OSError), contextlib.closing(connection):
            connection.request("GET", "/")
            if b"Hello" in connection.getresponse().read():
                return
        time.sleep(0.1)
    sys.exit("the page was never served")


@contextlib.contextmanager
def new_project(binary: Path, environment: dict[str, str] | None = None) -> Iterator[LocalCluster]:
    with tempfile.TemporaryDirectory(prefix="hullwright-benchmark-") as scratch:
        cluster = LocalCluster(binary.resolve(), Path(scratch, "bench"), environment)
        cluster.run("init")
        cluster.project_file.write_text(cluster.project_file.read_text().replace("egress: true", "egress: false"))
        yield cluster
