"""Real server processes on loopback, and reading their replies."""

import json
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The official client warns of its own /v1/completions method.
uses_completions = pytest.mark.filterwarnings("ignore:deprecated$:DeprecationWarning")
# Runs until it is cancelled, on any model.
ENDLESS = {"prompt": "hello", "ignore_eos": True, "context_overflow": "shift"}
HELLO = [{"role": "user", "content": "hello"}]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def events_of(text):
    *blocks, rest = text.split("\n\n")
    assert rest == ""
    blocks = [block for block in blocks if block != ": ping"]
    assert all(block.startswith("data: ") for block in blocks)
    return [block[6:] if block == "data: [DONE]" else json.loads(block[6:]) for block in blocks]


def request_bytes(path, body, key=""):
    data = json.dumps(body)
    headers = f"Host: localhost\r\nX-Api-Key: {key}\r\nContent-Length: {len(data)}\r\n"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n{data}".encode()


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _places(value[key])


def assert_no_server_error(server, path, valid, **fixed):
    """Puts odd values in each place of a valid request, one at a time."""
    server.post(path, **valid, **fixed)
    choose = random.Random(1)
    for holder, key in list(_places(valid)):
        kept = holder[key]
        for holder[key] in choose.sample([None, 1, "", "\ud800", [], [1], {}, [{}]], 4):
            body = json.dumps(valid | fixed)
            response = server.http.post(path, content=body)
            assert response.status_code in (200, 400), (body, response.text)
        holder[key] = kept


class Server:
    def __init__(self, process, log_path):
        self.process = process
        self._log_path = log_path
        address = wait_for(lambda: self._logged(r"listening on (\S+)\s"))[1]
        over_tcp = address.startswith("http")
        self.url = address if over_tcp else "http://localhost"
        transport = httpx2.HTTPTransport(uds=None if over_tcp else address, verify=False)
        self.http = httpx2.Client(base_url=self.url, transport=transport, timeout=120)

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    @property
    def address(self):
        return self.http.base_url.host, self.http.base_url.port

    def _logged(self, pattern):
        assert self.process.poll() is None, self.log
        return re.search(pattern, self.log)

    def is_ready(self):
        assert self.process.poll() is None, self.log
        return self.http.get("/health").status_code == 200

    def is_deaf(self):
        with socket.socket() as probe:
            return probe.connect_ex(self.address) != 0

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == 200, response.text
        return events_of(response.text) if body.get("stream") else response.json()

    def refusal(self, path, status=400, **body):
        return message_of(self.http.post(path, json=body), status)

    def metrics(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {sample.name.removeprefix("llamacpp:"): sample.value for sample in samples}

    def loaded(self):
        return [each["name"] for each in self.get("/api/ps")["models"]]

    def wait_for_load(self, running, waiting=0):
        def is_reached():
            now = self.metrics()
            return (now.get("requests_processing"), now.get("requests_deferred")) == (
                running,
                waiting,
            )

        wait_for(is_reached)

    def wait_until_idle(self):
        self.wait_for_load(0)
        wait_for(lambda: self.get("/health")["slots_processing"] == 0)

    def send(self, path, body):
        """Posts on a connection of its own, which closing disconnects."""
        connection = socket.create_connection(self.address, timeout=120)
        connection.sendall(request_bytes(path, body, self.http.headers.get("X-Api-Key", "")))
        return connection

    def openai(self, kind=openai.OpenAI, api_key="none"):
        return kind(base_url=f"{self.url}/v1", api_key=api_key, max_retries=0)


def message_of(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error["code"] == status
    assert error["type"].endswith("_error")
    assert "\n" not in error["message"]
    return error["message"]


def command(*flags):
    return [sys.executable, "-m", "llamarunner", "serve", "--port", "0", *map(str, flags)]


@contextmanager
def running(arguments, *, ready=True, **options):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        process = subprocess.Popen(arguments, stdout=log, stderr=log, **options)
        try:
            server = Server(process, Path(log.name))
            with server.http:
                wait_for(lambda: not ready or server.is_ready())
                yield server
            assert "Traceback" not in server.log, server.log
        finally:
            process.kill()
            process.wait()


def serving_several(models, *flags):
    named = [flag for alias, model in models.items() for flag in ("-m", model, "-a", alias)]
    return running(command(*named, "-t", 1, "--metrics", *flags))


def serving(model, *flags, **options):
    return running(command("-m", model, "-t", 1, "--metrics", *flags), **options)
