"""From a name to a GGUF: pick one that exists, or else convert the source's safetensors."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeVar

from .._errors import ModelError, OptionError, refusal, reworded
from .._host.files import writing
from .._loop.preparation import warn_at_caller
from ._gguf_files import (
    choose,
    choose_draft_head,
    choose_projector,
    enumerate_names,
    list_models,
    names_a_file,
    shard_names,
    unclaimed_projectors,
)
from ._job import Job, LoadProgress, ignore, never
from ._names import FolderName, HubName, at_revision, parse_name
from ._output import check_destination, refuse_overwriting, reporting_os_errors
from ._quantize import check_type
from ._quantize import quantize as quantize_file
from ._sources import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    WEIGHTS,
    WEIGHTS_INDEX,
    DownloadError,
    Folder,
    MissingFilesError,
    ModelFiles,
    digest,
    fetch_required,
)

if TYPE_CHECKING:
    from .conversion import AdapterConversion, Conversion

_T = TypeVar("_T")


def resolve_model(
    name: str | os.PathLike[str],
    *,
    progress: bool = False,
    cancelled: Callable[[], bool] = never,
    report: Callable[[LoadProgress], None] = ignore,
) -> Path:
    """The path of the model's GGUF (its first shard), downloaded and converted if need be.

    `progress` shows bars on stderr; without it nothing is printed. `cancelled` is polled.

    Raises:
        OptionError: `name` is not a name, or asks for an unknown type.
        ModelError: the model cannot be found, told from others, fetched or converted.
        InvalidStateError: `cancelled` returned true.
    """
    return _resolve(
        name, Job(progress, cancelled, report), _model, lambda path: path, lambda path: path
    )


class Found(NamedTuple):
    model: Path
    projector: Path | None = None
    draft_head: Path | None = None


def resolve_with_companions(
    name: str | os.PathLike[str],
    *,
    projector: bool = True,
    draft: bool = False,
    revision: str | None = None,
    progress: bool = False,
    cancelled: Callable[[], bool] = never,
    report: Callable[[LoadProgress], None] = ignore,
) -> Found:
    """As `resolve_model`, with what the same revision of a folder or hub model has beside it.

    `projector` and `draft` say which companions are wanted. One that cannot be had is warned of.
    """

    def find(source: ModelFiles, selector: str | None, job: Job) -> Found:
        return Found(
            _model(source, selector, job),
            _projector(source, selector, job) if projector else None,
            _draft_head(source, selector) if draft else None,
        )

    return _resolve(
        name,
        Job(progress, cancelled, report),
        find,
        Found,
        lambda entry: Found(entry, _cached_projector(entry) if projector else None),
        revision,
    )


def resolve_adapter(
    name: str | os.PathLike[str],
    *,
    model: object = None,
    progress: bool = False,
    cancelled: Callable[[], bool] = never,
    report: Callable[[LoadProgress], None] = ignore,
) -> Path:
    """As `resolve_model`, for a LoRA adapter in GGUF or PEFT's form.

    Converting one takes its base model's config.json. If the base that it names is out of reach,
    that of `model` is used.
    """
    job = Job(progress, cancelled, report)

    def find(source: ModelFiles, selector: str | None, job: Job) -> Path:
        if found := _pick(source, selector):
            return found
        if not _is_adapter(source, selector):
            raise MissingFilesError(
                f"{source.label} has neither a GGUF adapter nor {ADAPTER_CONFIG}"
            )
        return _cached(source, _adapter_conversion(source, selector, job, model), job)

    def from_file(path: Path) -> Path:
        is_part = path.name in (ADAPTER_CONFIG, *ADAPTER_WEIGHTS)
        return find(Folder(path.parent), None, job) if is_part else path

    return _resolve(name, job, find, from_file, lambda path: path)


def _resolve(
    name: str | os.PathLike[str],
    job: Job,
    from_source: Callable[[ModelFiles, str | None, Job], _T],
    from_file: Callable[[Path], _T],
    from_orphan: Callable[[Path], _T],
    revision: str | None = None,
) -> _T:
    with reporting_os_errors(f"get {name}"):
        target = parse_name(name) if revision is None else at_revision(parse_name(name), revision)
        if isinstance(target, Path):
            return from_file(target)
        return _with_source(
            target, job, lambda source: from_source(source, target.selector, job), from_orphan
        )


def convert_model(
    name: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    quantize: str | None = None,
    progress: bool = False,
) -> Path:
    """Writes the model as one GGUF at `destination`, which is replaced only on success.

    The type is `quantize`, or the name's `:TYPE`, or the one `resolve_model` would choose.
    A model that exists only as a GGUF is quantized. Raises as `resolve_model` does.
    """
    job = Job(progress)
    output = check_destination(destination)
    type_name = None if quantize is None else check_type(quantize, "quantize")

    def requantize(model: Path) -> Path:
        if type_name is None:
            raise ModelError(f"{name} needs no conversion; to quantize it, name a type")
        return quantize_file(model, output, type_name)

    def use(source: ModelFiles, selector: str | None) -> Path:
        is_adapter = _is_adapter(source, selector) and not _is_convertible(source, selector)
        if not is_adapter and not _is_convertible(source, selector):
            return requantize(_pick(source, selector) or _refuse(source, selector))
        if selector and type_name and selector.upper() != type_name:
            raise refusal("quantize", f"{type_name} contradicts the name's :{selector}")
        from .conversion import Conversion

        start = _adapter_conversion if is_adapter else Conversion
        conversion = start(source, type_name or selector, job)
        refuse_overwriting(output, conversion.fetch_inputs())
        with writing(output) as draft:
            conversion.write(draft)
        return output

    with reporting_os_errors(f"convert {name}"):
        target = parse_name(name)
        if isinstance(target, Path):
            return requantize(target)
        return _with_source(target, job, lambda source: use(source, target.selector))


def _with_source(
    target: FolderName | HubName,
    job: Job,
    use: Callable[[ModelFiles], _T],
    use_orphan: Callable[[Path], _T] | None = None,
) -> _T:
    """Calls `use` with the target's files: the hub's if it gives them, else the cached ones."""
    job.checkpoint()
    if isinstance(target, FolderName):
        return use(Folder(target.path))
    from . import _hub

    def from_cache(snapshots: Sequence[ModelFiles]) -> _T | None:
        for snapshot in snapshots:
            with suppress(MissingFilesError):
                return use(snapshot)
        if not use_orphan or target.revision:  # an orphan may be of any revision
            return None
        entry = _orphan(_hub.cache_key(target.repo), target.selector)
        return use_orphan(entry) if entry else None

    try:
        repository = _hub.Repository(target.repo, target.revision, job)
    except _hub.HubUnavailableError as error:
        snapshots = _hub.cached_snapshots(target.repo, target.revision)
        if found := from_cache(snapshots):
            return found
        cached = list_models(name for snapshot in snapshots for name in snapshot.files)
        known = f"; cached: {enumerate_names(cached)}" if cached else ""
        raise ModelError(f"{error}{known}") from None
    try:
        return use(repository)
    except DownloadError as error:
        # What did arrive of the newest commit could pass for a whole model.
        snapshots = _hub.cached_snapshots(target.repo, target.revision)
        if found := from_cache([each for each in snapshots if each.commit != repository.commit]):
            warn_at_caller(f"using an earlier commit of {target.repo}, from the cache: {error}")
            return found
        raise


def _model(source: ModelFiles, selector: str | None, job: Job) -> Path:
    return _pick(source, selector) or _convert_once(source, selector, job)


def _projector(source: ModelFiles, selector: str | None, job: Job) -> Path | None:
    if shards := choose(source.files, selector, source.label):
        if name := choose_projector(source.files, shards[0]):
            return source.fetch([name]) / name
        if unclaimed := unclaimed_projectors(source.files):
            warn_at_caller(
                f"no projector is loaded, as the names in {source.label} do not tell which is "
                f"{shards[0]}'s; name one, or decline it: {enumerate_names(unclaimed)}"
            )
        return None
    from . import _cache
    from .conversion import PROJECTOR_TYPE, Conversion

    conversion = Conversion(source, PROJECTOR_TYPE, job, projector=True)
    if not conversion.has_projector:
        return None
    entry = _cache.projector_beside(_entry(source, conversion), PROJECTOR_TYPE)
    if not entry.is_file():
        try:
            _cache.fill(entry, conversion.write, job)
        except ModelError as error:
            raise reworded(
                error, f"{error}; to run it on text alone, decline its projector"
            ) from None
    return entry


def _draft_head(source: ModelFiles, selector: str | None) -> Path | None:
    shards = choose(source.files, selector, source.label)
    if not shards or not (head := choose_draft_head(source.files, shards[0])):
        return None
    try:
        return fetch_required(source, shard_names(head)) / head
    except ModelError as error:
        warn_at_caller(f"running without the draft head {head}: {error}")
        return None


def _cached_projector(model_entry: Path) -> Path | None:
    from . import _cache
    from .conversion import PROJECTOR_TYPE

    entry = _cache.projector_beside(model_entry, PROJECTOR_TYPE)
    return entry if entry.is_file() else None


def _pick(source: ModelFiles, selector: str | None) -> Path | None:
    shards = choose(source.files, selector, source.label)
    if shards is None:
        return None
    return fetch_required(source, shards) / shards[0]


def _is_convertible(source: ModelFiles, selector: str | None) -> bool:
    has_weights = WEIGHTS in source.files or WEIGHTS_INDEX in source.files
    return has_weights and not (selector and names_a_file(selector))


def _is_adapter(source: ModelFiles, selector: str | None) -> bool:
    return ADAPTER_CONFIG in source.files and not (selector and names_a_file(selector))


def _adapter_conversion(
    source: ModelFiles, type_name: str | None, job: Job, model: object = None
) -> "AdapterConversion":
    from .conversion import AdapterConversion

    def config_of(files: ModelFiles) -> Path:
        return fetch_required(files, ["config.json"]) / "config.json"

    def find_base(named: str) -> Path:
        for name in (named, model):
            with suppress(ModelError, OptionError):
                if isinstance(name, str | os.PathLike) and not isinstance(
                    base := parse_name(name), Path
                ):
                    return _with_source(base, job, config_of)
        raise ModelError(
            f"cannot convert {source.label}: it needs the config.json of its base model, and "
            f"'{named}' has none within reach; set base_model_name_or_path in {ADAPTER_CONFIG}"
        )

    return AdapterConversion(source, type_name, job, find_base)


def _convert_once(source: ModelFiles, selector: str | None, job: Job) -> Path:
    if not _is_convertible(source, selector):
        _refuse(source, selector)
    from .conversion import Conversion

    return _cached(source, Conversion(source, selector, job), job)


def _entry(source: ModelFiles, conversion: "Conversion | AdapterConversion") -> Path:
    from . import _cache

    inputs_hash = digest([source.revision([*conversion.inputs, *conversion.later_inputs]).encode()])
    revision = source.revision(conversion.inputs)
    return _cache.entry_path(source.key, revision, conversion.type_name, inputs_hash)


def _cached(source: ModelFiles, conversion: "Conversion | AdapterConversion", job: Job) -> Path:
    from . import _cache
    from .conversion import MissingExtraError

    if (entry := _entry(source, conversion)).is_file():
        return entry
    version, earlier = _cache.earlier_beside(entry, conversion.type_name)
    try:
        if earlier.is_file() and conversion.was_right_in(version):
            return earlier
        _cache.fill(entry, conversion.write, job)
    except (DownloadError, MissingExtraError, MissingFilesError) as error:
        if not earlier.is_file():
            raise
        warn_at_caller(
            f"using an earlier conversion of {source.label}, which may ignore some of its "
            f"settings: {error}"
        )
        return earlier
    return entry


def _orphan(key: str, selector: str | None) -> Path | None:
    """A conversion whose safetensors have been deleted from the hub's cache."""
    from . import _cache
    from .conversion import DECODER_TYPE, ENCODER_TYPE

    if selector and not selector.isidentifier():
        return None
    type_names = [selector.upper()] if selector else [DECODER_TYPE, ENCODER_TYPE]
    return next(filter(None, (_cache.newest_entry(key, name) for name in type_names)), None)


def _refuse(source: ModelFiles, selector: str | None) -> NoReturn:
    if models := list_models(source.files):
        raise MissingFilesError(
            f"{source.label} has no model matching '{selector}'; it has {enumerate_names(models)}"
        )
    if selector and _is_convertible(source, None):
        raise MissingFilesError(
            f"{source.label} has no GGUF matching '{selector}'; to convert its safetensors, "
            "name a type such as :Q4_K_M"
        )
    if _is_adapter(source, None):
        raise ModelError(
            f"{source.label} is a LoRA adapter; load its base model, "
            "and give it to adapters= or --lora"
        )
    raise MissingFilesError(f"{source.label} has neither a GGUF model nor {WEIGHTS}")
