"""A loopback server that speaks enough of the Hugging Face Hub's API to list and download."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ROUTE = re.compile(
    r"/api/models/(?P<listed>[^/]+/[^/]+)(?:/revision/(?P<named>.+))?"
    r"|/(?P<repo>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)"
)


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # repo -> {commit -> {file -> bytes}}, oldest first
        self.private = {}  # repo -> the token that may see it
        self.tags = {}  # name -> commit
        self.gated = set()
        self.outage = None  # A status with which to answer everything.
        self.refused = {}  # file -> the status with which to answer its download
        self.requests = []
        self.downloads = []
        self.after_listing = lambda: None
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        self._thread.start()

    def publish(self, repo, files):
        """Makes `files`, a folder or a mapping of names to bytes, the newest commit."""
        if not isinstance(files, dict):
            files = {path.name: path.read_bytes() for path in files.iterdir()}
        history = self.commits.setdefault(repo, {})
        commit = hashlib.sha1(f"{repo} {len(history)}".encode()).hexdigest()
        history[commit] = files
        return commit

    def stop(self):
        self.shutdown()
        self.server_close()
        self._thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        route = _ROUTE.fullmatch(path)
        if hub.outage or not route:
            return self._reply(hub.outage or 404)
        repo = route["listed"] or route["repo"]
        hidden = repo in hub.private and (
            self.headers["Authorization"] != f"Bearer {hub.private[repo]}"
        )
        if hidden or repo not in hub.commits:
            return self._reply(401, {"X-Error-Code": "RepoNotFound"})
        history = hub.commits[repo]
        revision = route["named"] or route["revision"] or "main"
        commit = ({"main": [*history][-1]} | hub.tags).get(revision, revision)
        if commit not in history:
            return self._reply(404, {"X-Error-Code": "RevisionNotFound"})
        if route["listed"]:
            siblings = [{"rfilename": name} for name in history[commit]]
            listing = json.dumps({"id": repo, "sha": commit, "siblings": siblings})
            hub.after_listing()
            return self._reply(200, {"X-HF-Warning": f"{commit}; log in"}, listing.encode())
        if repo in hub.gated:
            return self._reply(403, {"X-Error-Code": "GatedRepo"})
        if status := hub.refused.get(route["file"]):
            return self._reply(status)
        data = history[commit].get(route["file"])
        if data is None:
            return self._reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.command == "GET":
            hub.downloads.append(route["file"])
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        return self._reply(200, {"ETag": tag, "X-Repo-Commit": commit}, data)

    do_HEAD = do_GET

    def _reply(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        """Tests assert that stderr stays empty."""
