"""The flags that steer generation, under llama-server's names."""

import math
import re
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

import anyio
import typer

from .. import sync
from .._errors import OptionError, refusal
from .._fields.decoding import parse_json
from .._fields.input_files import read_json, read_samplers, read_text
from .._fields.server import translate_fields
from .._fields.server.names import read_fields
from .._options.samplers import SAMPLING_FIELDS
from ..types import LlamaInfo, LlamaTokenizationOptions
from .flag_groups import present

_BIAS = re.compile(r"(\d{1,10})([+-](?:inf|\d+\.?\d*|\.\d+))")


def _sampling(help: str, *names: str, metavar: str = "N") -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Sampling")


def _output(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Generation")


def _bias(given: str) -> list[float]:
    if not (match := _BIAS.fullmatch(given)):
        raise refusal("--logit-bias", f"expected TOKEN+BIAS, TOKEN-BIAS or TOKEN-inf: {given}")
    return [int(match[1]), float(match[2])]


def _scaled(given: str) -> tuple[str, float]:
    path, _, scale = given.rpartition(":")
    try:
        if path and math.isfinite(float(scale)):
            return path, float(scale)
    except ValueError:
        pass
    raise refusal("--lora-scaled", f"expected FILE:SCALE, got {given}")


def refuse_several(flags: dict[str, object]) -> None:
    given = [name for name, value in flags.items() if value is not None and value is not False]
    if len(given) > 1:
        raise OptionError(f"{given[0]} cannot be combined with {given[1]}")


_SamplingFlags: Any = make_dataclass(
    "_SamplingFlags",
    [
        (name, Annotated[kind | None, _sampling(meaning.replace("`", ""), *flags)], None)
        for name, (_, kind, flags, meaning) in SAMPLING_FIELDS.items()
        if kind
    ],
)
"""A flag for each number that a sampler reads, under the name of its request field."""


@dataclass
class GenerationFlags(_SamplingFlags):  # type: ignore[misc]
    samplers: Annotated[
        str | None,
        _sampling(
            "A JSON, TOML or YAML file that lists the sampler stages to run. It replaces the "
            "other sampling flags, except --seed and --logit-bias.",
            "--samplers",
            metavar="FILE",
        ),
    ] = None
    seed: Annotated[
        int | None,
        _sampling(
            "The random seed: the same seed gives the same output. The default is a new seed "
            "each time.",
            "--seed",
            "-s",
        ),
    ] = None
    logit_bias: Annotated[
        list[str] | None,
        _sampling(
            "Make a token more or less likely: 15+2 adds 2 to the logit of token 15, 15-2 "
            "subtracts 2, and 15-inf bans the token. Repeatable.",
            "--logit-bias",
            "-l",
            metavar="ID+N",
        ),
    ] = None

    n_predict: Annotated[
        int | None,
        _output(
            "The most tokens to generate. -1 goes on until the model stops or the context is full, "
            "and is the default unless the model has a limit of its own.",
            "--n-predict",
            "-n",
            "--max-tokens",
            metavar="N",
        ),
    ] = None
    stop: Annotated[
        list[str] | None,
        _output("End the reply just before this text. Repeatable.", metavar="TEXT"),
    ] = None
    ban: Annotated[
        list[str] | None,
        _output("Keep this text out of the reply. Repeatable.", metavar="TEXT"),
    ] = None
    min_tokens: Annotated[
        int | None,
        _output("Keep the model from stopping before this many tokens.", metavar="N"),
    ] = None
    heal_prompt: Annotated[
        bool,
        _output("Continue a --raw prompt well, even if it ends in a space.", "--heal-prompt"),
    ] = False
    ignore_eos: Annotated[
        bool,
        _output(
            "Keep the model from stopping, by banning the tokens that end a reply.", "--ignore-eos"
        ),
    ] = False
    grammar: Annotated[
        str | None,
        _output(
            "A grammar that the reply must follow, in llama.cpp's GBNF notation.", metavar="GBNF"
        ),
    ] = None
    grammar_file: Annotated[
        str | None,
        _output("A file with a GBNF grammar that the reply must follow.", metavar="FILE"),
    ] = None
    json_schema: Annotated[
        str | None,
        _output(
            "A JSON Schema that the reply must satisfy.", "--json-schema", "-j", metavar="JSON"
        ),
    ] = None
    json_schema_file: Annotated[
        str | None,
        _output(
            "A file with a JSON Schema that the reply must satisfy.",
            "--json-schema-file",
            "-jf",
            metavar="FILE",
        ),
    ] = None
    lora: Annotated[
        list[str] | None,
        _output("A LoRA adapter to apply to the model. Repeatable.", metavar="FILE"),
    ] = None
    lora_scaled: Annotated[
        list[str] | None,
        _output(
            "A LoRA adapter to apply, and its strength: 1 is as trained, and 0 turns it off. "
            "Repeatable.",
            metavar="FILE:SCALE",
        ),
    ] = None

    def read(self) -> "Generation":
        """Reads the files and checks the values, so that a mistake does not wait for a download."""
        sampling = {name.replace("_", "-"): getattr(self, name, None) for name in SAMPLING_FIELDS}
        for name, value in sampling.items():
            refuse_several({"--samplers": self.samplers, f"--{name}": value})
        refuse_several(
            {
                "--grammar": self.grammar,
                "--grammar-file": self.grammar_file,
                "--json-schema": self.json_schema,
                "--json-schema-file": self.json_schema_file,
            }
        )
        fields = sampling | {
            "seed": self.seed,
            "logit-bias": [_bias(given) for given in self.logit_bias or ()] or None,
            "n-predict": self.n_predict,
            "stop": self.stop or None,
            "banned-phrases": self.ban or None,
            "min-tokens": self.min_tokens,
            "heal-prompt": self.heal_prompt or None,
            "ignore-eos": self.ignore_eos or None,
            "grammar": self.grammar,
        }
        if self.samplers is not None:
            fields["samplers"] = read_samplers(self.samplers)
        if self.grammar_file is not None:
            fields["grammar"] = read_text(self.grammar_file) + "\n"
        if self.json_schema is not None:
            fields["json-schema"] = parse_json(self.json_schema, "--json-schema")
        if self.json_schema_file is not None:
            fields["json-schema"] = read_json(self.json_schema_file)
        read_fields(fields)
        uses = [*((path, 1.0) for path in self.lora or ()), *map(_scaled, self.lora_scaled or ())]
        fields["lora"] = [{"id": at, "scale": scale} for at, (_, scale) in enumerate(uses)] or None
        return Generation(present(fields), [path for path, _ in uses])


class _Awaited:
    """Lets async code use a blocking runner, on a loop that has nothing else to do."""

    def __init__(self, runner: sync.LlamaRunner) -> None:
        self._runner = runner

    async def tokenize(self, text: str, options: LlamaTokenizationOptions, /) -> list[int]:
        return self._runner.tokenize(text, options)

    async def info(self) -> LlamaInfo:
        return self._runner.info()


@dataclass
class Generation:
    fields: dict[str, Any]
    """As llama-server's request fields."""
    adapters: list[str]
    """To load, in the order of the ids in `fields`."""

    def keywords(self) -> dict[str, Any]:
        """As the keywords of `ask`."""
        names = {"n-predict": "max_tokens", "json-schema": "output"}
        given = {
            names.get(name, name.replace("-", "_")): each for name, each in self.fields.items()
        }
        return given | ({"output": {"type": "object"}} if given.get("output") == {} else {})

    def options(self, runner: sync.LlamaRunner) -> Any:
        """As the options of a stream, without its input."""
        metadata = runner.info().metadata
        return anyio.run(translate_fields, _Awaited(runner), self.fields, None, metadata).options
