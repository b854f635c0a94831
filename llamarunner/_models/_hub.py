"""Hub repositories as sources, through huggingface_hub and its cache."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, errors, hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

from .._errors import LlamaError, ModelError
from ._job import Job, LoadProgress
from ._sources import DESCRIPTION_FILES, DownloadError, digest

_CLIENT = "llamarunner"
# How long a dead network may delay the fall back to a cached model.
_LISTING_TIMEOUT_SECONDS = 10.0

_silenced = ContextVar("silenced", default=False)


class HubUnavailableError(ModelError):
    """The hub gave no listing, so only what is cached can be used."""


def cache_key(repo: str) -> str:
    return f"hub/{repo.replace('/', '--')}"


class Snapshot:
    """One commit of a repository, limited to the files that are already downloaded."""

    def __init__(self, repo: str, commit: str, files: list[str]) -> None:
        self.label = repo
        self.key = cache_key(repo)
        self.files = files
        self.commit = commit
        self._folder = _snapshots_folder(repo) / commit

    def fetch(self, names: Sequence[str]) -> Path:
        return self._folder

    def remote_tensor_names(self, name: str) -> list[str] | None:
        return None

    def revision(self, inputs: Sequence[str]) -> str:
        # A partly downloaded snapshot may convert differently from the whole commit.
        present = [name for name in (*DESCRIPTION_FILES, *sorted(inputs)) if name in self.files]
        return f"{self.commit}-{digest([name.encode() for name in present])}"


class Repository(Snapshot):
    """A commit of a repository, by default the newest, whose files are downloaded on demand."""

    def __init__(self, repo: str, revision: str | None, job: Job) -> None:
        self._job, self._revision = job, revision
        with _calling_hub(repo, job, HubUnavailableError):
            api = HfApi(library_name=_CLIENT)
            info = api.model_info(repo, revision=revision, timeout=_LISTING_TIMEOUT_SECONDS)
            if not info.sha or not info.sha.isalnum():
                raise ValueError("its reply names no commit")
        super().__init__(repo, info.sha, [file.rfilename for file in info.siblings or []])

    def fetch(self, names: Sequence[str]) -> Path:
        # Asking for the branch makes the hub's cache record it, so that pruning keeps these files.
        # The second try runs only if the branch has moved on since the listing.
        for name in names:
            for revision in (self._revision, self.commit):
                if not (self._folder / name).is_file():
                    self._download(name, revision)
        return self._folder

    def remote_tensor_names(self, name: str) -> list[str] | None:
        if (self._folder / name).is_file():
            return None
        with _calling_hub(self.label, self._job, DownloadError):
            api = HfApi(library_name=_CLIENT)
            header = api.parse_safetensors_file_metadata(self.label, name, revision=self.commit)
        return list(header.tensors)

    def _download(self, name: str, revision: str | None) -> None:
        self._job.checkpoint()
        with _calling_hub(self.label, self._job, DownloadError):
            hf_hub_download(
                self.label,
                name,
                revision=revision,
                library_name=_CLIENT,
                tqdm_class=_progress_bar(self._job, name),
            )


def cached_snapshots(repo: str, revision: str | None) -> list[Snapshot]:
    """What the hub's cache holds of that revision. Or all: the main branch, then newest first."""
    root = _snapshots_folder(repo)
    reference = root.parent / "refs" / (revision or "main")
    wanted = reference.read_text("utf-8").strip() if reference.is_file() else revision
    folders = [path for path in root.glob("*") if path.name == wanted or not revision]
    folders.sort(key=lambda path: (path.name != wanted, -path.stat().st_mtime))
    return [Snapshot(repo, folder.name, _files_under(folder)) for folder in folders]


def _files_under(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _snapshots_folder(repo: str) -> Path:
    cache = Path(constants.HF_HUB_CACHE).expanduser().absolute()
    return cache / f"models--{repo.replace('/', '--')}" / "snapshots"


def _progress_bar(job: Job, file: str) -> type[tqdm]:
    """The hub's progress bar, which is also the only place where a download can be stopped."""
    caller = threading.get_ident()

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            self._done = options.get("initial", 0)  # a bar that is off counts nothing
            if not job.progress:
                options["disable"] = True
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float = 1) -> Any:
            # Xet transfers report from threads of their own, where raising stops nothing.
            if threading.get_ident() == caller:
                job.checkpoint()
            self._done += int(n)
            job.report(LoadProgress("download", file, self._done, int(self.total or 0) or None))
            return super().update(n)

    return Bar


def _is_not_silenced(record: logging.LogRecord) -> bool:
    return not _silenced.get()


@contextmanager
def _calling_hub(repo: str, job: Job, failure: type[ModelError]) -> Iterator[None]:
    # The library prints warnings through a handler of its own. They still reach the root logger.
    for handler in logging.getLogger("huggingface_hub").handlers:
        handler.addFilter(_is_not_silenced)
    # Few users of Windows can make links, and the cache works without them.
    constants.HF_HUB_DISABLE_SYMLINKS_WARNING = True
    token = _silenced.set(not job.progress)
    try:
        yield
    except LlamaError:
        raise
    except Exception as error:  # Its HTTP client, and so its errors, differ between versions.
        raise failure(f"cannot get {repo}: {_explain(error)}") from error
    finally:
        _silenced.reset(token)


def _explain(error: BaseException) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "it is not cached, and HF_HUB_OFFLINE is set"
    if isinstance(error, errors.GatedRepoError):
        return "it is gated; accept its terms on the hub, then set HF_TOKEN or run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "it has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "no such path or hub repository; if it is private, set HF_TOKEN"
    if isinstance(error, errors.HfHubHTTPError):
        return f"the hub answered {error.response.status_code} {error.response.reason_phrase}"
    reason = " ".join(str(error).split())
    return f"the request to the hub failed ({type(error).__name__}: {reason})"
