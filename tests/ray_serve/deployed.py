"""An application on the local cluster, as its clients and its operator see it."""

import os
import re
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError

import httpx2
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import local_ray
from benchmarks.local_ray import PORT, wait_for
from tests.server.process import request_bytes

KEY = "secret"


def _scrape():
    """Nothing if Ray's exporter answers 500, as it has been seen to on a busy machine."""
    try:
        return local_ray.metrics()
    except HTTPError as error:
        with error:
            if error.code != 500:
                raise
        return ""


class Deployed:
    def __init__(self, name, prefix="", port=PORT):
        self.name, self._prefix = name, prefix
        self.url = f"http://127.0.0.1:{port}{prefix}"

    def request(self, method, path, headers=None, **options):
        headers = {"x-api-key": KEY} | (headers or {})
        options = {"headers": headers, "timeout": 240, "verify": False} | options
        return httpx2.request(method, self.url + path, **options)

    def complete(self, session="", **fields):
        body = {"prompt": "hello", "n_predict": 4} | fields
        return self.request("POST", "/completion", {"x-session-id": session}, json=body)

    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, max_retries=0)

    def send(self, body, *headers):
        """Posts on a connection of its own, which closing disconnects."""
        line, _, rest = request_bytes(f"{self._prefix}/completion", body, KEY).partition(b"\r\n")
        connection = socket.create_connection(("127.0.0.1", PORT), timeout=240)
        connection.sendall(b"\r\n".join([line, *headers, rest]))
        return connection

    def replicas(self, deployment="Model"):
        """Those that are running, by name."""
        found = local_ray.applications()[self.name]["deployments"][deployment]["replicas"]
        return {one["replica_id"]: one for one in found if one["state"] == "RUNNING"}

    def process_of(self, name, deployment="Model"):
        process = psutil.Process(self.replicas(deployment)[name]["pid"])
        assert f"ServeReplica:{self.name}:{deployment}" in process.cmdline()[0]
        return process

    def log_of(self, replica):
        logs = Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs")
        return (logs / replica["log_file_path"].lstrip("/")).read_text()

    def sessions(self):
        """A session for each replica, while none is full."""
        wanted, found = self.replicas().keys(), {}

        def try_another():
            session = os.urandom(8).hex()
            found[self.complete(session).raise_for_status().headers["x-replica"]] = session
            return found.keys() >= wanted

        wait_for(try_another)
        return {name: found[name] for name in wanted}

    def metric(self, name):
        """As Ray exports it, summed over the running replicas."""
        lines = "".join(re.findall(rf"^{name}{{.*\n", wait_for(_scrape, 30), re.MULTILINE))
        replicas, families = self.replicas(), text_string_to_metric_families(lines)
        samples = [sample for family in families for sample in family.samples]
        return sum(one.value for one in samples if one.labels["replica"] in replicas)

    def wait_for_streams(self, running, waiting=0):
        names = ("ray_llamacpp_requests_processing", "ray_llamacpp_requests_deferred")
        wait_for(lambda: [self.metric(name) for name in names] == [running, waiting], 90)


def submit(*applications):
    local_ray.submit({"http_options": {"host": "127.0.0.1"}, "applications": applications})


@contextmanager
def deploying(name, deployments=(), **arguments):
    application = {"name": name, "route_prefix": f"/{name}", "import_path": local_ray.BUILDER}
    submit(application | {"args": arguments, "deployments": deployments})
    try:
        local_ray.wait_until_running(name)
        yield Deployed(name, f"/{name}")
    finally:
        submit()
