"""The flags of `serve` that say which models it has, and how each is set up."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from .._errors import OptionError, refusal
from .._fields.decoding import parse_json
from .._fields.input_files import read_text
from .._options.rules import JsonObject
from .generation_flags import Generation, refuse_several
from .model_flags import MODEL_HELP, ModelFlags

if TYPE_CHECKING:
    from ..server._pool.spec import ModelSpec


def _flag(help: str, *names: str, panel: str = "Models", **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def _chat_flag(help: str, *names: str, **more: Any) -> Any:
    return _flag(help, *names, panel="Chats and embeddings", **more)


def spec_for(model: str, generation: Generation) -> "ModelSpec":
    """The generation flags become the defaults of its requests."""
    from ..server._pool.spec import ModelSpec

    fields = dict(generation.fields)
    scales = [use["scale"] for use in fields.pop("lora", ())]
    adapters = list(zip(generation.adapters, scales, strict=True))
    return ModelSpec(model, adapters=adapters, defaults=fields)


@dataclass
class ServedModelFlags(ModelFlags):
    model: Annotated[
        list[str] | None,
        _flag(f"{MODEL_HELP} Repeatable.", "--model", "-m", "--hf-repo", "-hf", metavar="MODEL"),
    ] = None  # type: ignore[assignment]
    alias: Annotated[
        list[str] | None,
        _flag(
            "The name by which clients ask for a model, or several names separated by commas. "
            "Give one -a for each -m, in the same order.",
            "--alias",
            "-a",
            metavar="NAME",
        ),
    ] = None
    tags: Annotated[
        str | None,
        _flag("Labels to show with each model in the server's list of models.", metavar="TAG,..."),
    ] = None
    models_file: Annotated[
        str | None,
        _flag(
            "A TOML file that lists the models to serve, each with its own settings.",
            metavar="FILE",
        ),
    ] = None
    models_max: Annotated[
        int,
        _flag(
            "The most models to keep loaded at once. 0 keeps as many as fit in memory.",
            min=0,
            metavar="N",
        ),
    ] = 0
    models_memory: Annotated[
        int,
        _flag(
            "The memory, in MiB, that all loaded models share. 0 uses the free memory.",
            min=0,
            max=2**24,
            metavar="N",
        ),
    ] = 0
    keep_alive: Annotated[
        str | None,
        _flag(
            "Unload a model that has been idle this long, such as 90 (seconds) or 10m; -1 is "
            "never. The default is 5m, or never if only one model is served.",
            *("--keep-alive", "--sleep-idle-seconds"),
            metavar="TIME",
        ),
    ] = None
    pooling: Annotated[
        Literal["mean", "cls", "last", "none", "rank"] | None,
        _chat_flag(
            "How the vectors of a text's tokens are combined into one embedding. The default is "
            "the model's own method."
        ),
    ] = None
    chat_template: Annotated[
        str | None,
        _chat_flag(
            "A chat template to use instead of the model's own: Jinja source, or the name of a "
            "built-in format such as llama3.",
            metavar="JINJA",
        ),
    ] = None
    chat_template_file: Annotated[
        str | None,
        _chat_flag(
            "A file with a chat template to use instead of the model's own.", metavar="FILE"
        ),
    ] = None
    chat_template_kwargs: Annotated[
        str,
        _chat_flag(
            "A JSON object of extra variables for the chat template.",
            metavar="JSON",
            show_default=False,
        ),
    ] = "{}"
    reasoning: Annotated[
        Literal["on", "off", "auto"],
        _chat_flag(
            "Whether a thinking model reasons before it answers, unless a request says "
            "otherwise. `auto` leaves that to the chat template."
        ),
    ] = "auto"
    context_shift: Annotated[
        bool,
        _chat_flag(
            "When a reply fills the context, drop the older half of the tokens and go on, "
            "instead of stopping.",
            "--context-shift",
        ),
    ] = False
    drop_old_turns: Annotated[
        bool,
        _chat_flag(
            "When a chat nears the context length, leave its oldest turns out of the prompt "
            "instead of refusing it.",
            "--drop-old-turns",
        ),
    ] = False

    def _template(self) -> str | None:
        given, path = self.chat_template, self.chat_template_file
        refuse_several({"--chat-template": given, "--chat-template-file": path})
        return given if path is None else read_text(path)

    def _shared_spec(self, generation: Generation) -> "ModelSpec":
        from ..server._pool.spec import Duration

        spec, recipe = spec_for("", generation), self.recipe([])
        variables = parse_json(self.chat_template_kwargs, "--chat-template-kwargs")
        thinking = {} if self.reasoning == "auto" else {"enable_thinking": self.reasoning == "on"}
        idle = self.keep_alive
        return replace(
            spec,
            options=self.options(),
            tags=self.tags.split(",") if self.tags else (),
            sandbox=self.worker() or None,
            memory_limit_mib=self.memory_limit,
            prompt_cache=self.prompt_cache,
            prompt_cache_mib=self.prompt_cache_mib,
            projector=recipe.projector,
            draft_model=recipe.draft,
            defaults=spec.defaults | ({"context_overflow": "shift"} if self.context_shift else {}),
            pooling=None if self.pooling == "rank" else self.pooling,
            chat_template=self._template(),
            chat_template_kwargs=thinking | JsonObject().check(variables, "--chat-template-kwargs"),
            drop_old_turns=self.drop_old_turns,
            keep_alive=None if idle is None else Duration().check(idle, "--keep-alive"),
        )

    def _aliases(self, count: int) -> list[list[str]]:
        """Each model's aliases, sorted, as llama-server's replies use the first in that order."""
        if not self.alias:
            return [[""]] * count
        if count != 1 and len(self.alias) != count:
            raise refusal("--alias", f"expected one for each -m, which is {count}, or none")
        return [sorted(set(given.split(","))) for given in self.alias[-count:]]

    def _refuse_flags_of_one_model(self, generation: Generation) -> None:
        given = {
            "--mmproj": self.mmproj,
            "--model-draft": self.model_draft,
            "--lora": generation.adapters,
            "--chat-template": self.chat_template or self.chat_template_file,
        }
        for flag in filter(given.get, given):
            raise refusal(flag, "is for one model, and there are several; use --models-file")

    def specs(self, generation: Generation) -> list["ModelSpec"]:
        from ..server._pool.models_file import read_models_file

        shared, names = self._shared_spec(generation), self.model or []
        named = zip(names, self._aliases(len(names)), strict=True)
        specs = [
            replace(shared, model=name, alias=alias or None, other_names=others)
            for name, (alias, *others) in named
        ]
        if self.models_file is not None:
            specs += read_models_file(self.models_file, shared)
        if not specs:
            raise OptionError("give a model with --model (-m), or several with --models-file")
        if len(specs) > 1:
            self._refuse_flags_of_one_model(generation)
        return specs
