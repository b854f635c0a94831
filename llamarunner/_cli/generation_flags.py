"""The flags that steer generation, under llama-server's names."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from .. import sync
from .._blocking import block_on
from .._decoding import parse_json
from .._errors import OptionError
from .._runner import LlamaRunner
from .._server_fields import translate_fields
from .._server_fields.names import SAMPLING_FIELDS, read_fields
from .files import read_json, read_samplers, read_text
from .flag_groups import present

_BIAS = re.compile(r"(\d{1,10})([+-](?:inf|\d+\.?\d*|\.\d+))")


def _sampling(help: str, *names: str, metavar: str = "N") -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Sampling")


def _output(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Generation")


def _bias(given: str) -> list[float]:
    if not (match := _BIAS.fullmatch(given)):
        raise OptionError(f"--logit-bias: expected TOKEN+BIAS, TOKEN-BIAS or TOKEN-inf: {given}")
    return [int(match[1]), float(match[2])]


def _scaled(given: str) -> tuple[str, float]:
    path, _, scale = given.rpartition(":")
    try:
        if path and math.isfinite(float(scale)):
            return path, float(scale)
    except ValueError:
        pass
    raise OptionError(f"--lora-scaled: expected FILE:SCALE, got {given}")


def refuse_several(flags: dict[str, object]) -> None:
    given = [name for name, value in flags.items() if value is not None and value is not False]
    if len(given) > 1:
        raise OptionError(f"{given[0]} cannot be combined with {given[1]}")


@dataclass
class GenerationFlags:
    """A sampling flag's name here is that of its request field."""

    samplers: Annotated[
        str | None, _sampling("A whole stack, in JSON or TOML.", "--samplers", metavar="FILE")
    ] = None
    seed: Annotated[int | None, _sampling("Makes the output repeat.", "--seed", "-s")] = None
    temperature: Annotated[float | None, _sampling("0 is greedy.", "--temp", "--temperature")] = (
        None
    )
    top_k: Annotated[int | None, _sampling("Keep this many tokens; 0 is all.")] = None
    top_p: Annotated[float | None, _sampling("Keep this much probability.")] = None
    min_p: Annotated[float | None, _sampling("Drop what is below this part of the best.")] = None
    typical_p: Annotated[
        float | None, _sampling("Typical sampling.", "--typical", "--typical-p")
    ] = None
    top_n_sigma: Annotated[float | None, _sampling("Deviations from the best logit.")] = None
    tfs_z: Annotated[float | None, _sampling("Tail-free sampling.", "--tfs")] = None
    repeat_penalty: Annotated[float | None, _sampling("Divides a recent token's logit.")] = None
    repeat_last_n: Annotated[int | None, _sampling("How many tokens are recent.")] = None
    presence_penalty: Annotated[float | None, _sampling("Subtracted once.")] = None
    frequency_penalty: Annotated[float | None, _sampling("Subtracted for each use.")] = None
    dry_multiplier: Annotated[float | None, _sampling("Penalize repeated phrases.")] = None
    dry_base: Annotated[float | None, _sampling("That penalty's growth.")] = None
    dry_allowed_length: Annotated[int | None, _sampling("Shorter repeats are free.")] = None
    dry_penalty_last_n: Annotated[int | None, _sampling("How far back DRY looks.")] = None
    xtc_probability: Annotated[float | None, _sampling("Chance to drop top choices.")] = None
    xtc_threshold: Annotated[float | None, _sampling("What a top choice is.")] = None
    dynatemp_range: Annotated[float | None, _sampling("How far --temp may move.")] = None
    dynatemp_exponent: Annotated[float | None, _sampling("Its curve.", "--dynatemp-exp")] = None
    mirostat: Annotated[int | None, _sampling("Use Mirostat 1 or 2.")] = None
    mirostat_tau: Annotated[float | None, _sampling("Its target.", "--mirostat-ent")] = None
    mirostat_eta: Annotated[float | None, _sampling("Its rate.", "--mirostat-lr")] = None
    adaptive_target: Annotated[float | None, _sampling("Prefer this probability.")] = None
    adaptive_decay: Annotated[float | None, _sampling("How long choices count.")] = None
    logit_bias: Annotated[
        list[str] | None,
        _sampling("Such as 15+2 or 15-inf. Repeatable.", "--logit-bias", "-l", metavar="ID+N"),
    ] = None

    n_predict: Annotated[
        int | None, _output("The most tokens to generate.", "--n-predict", "-n", metavar="N")
    ] = None
    stop: Annotated[list[str] | None, _output("End before this. Repeatable.", metavar="TEXT")] = (
        None
    )
    ignore_eos: Annotated[bool, _output("Ban the tokens that end a reply.", "--ignore-eos")] = False
    grammar: Annotated[str | None, _output("A grammar to follow.", metavar="GBNF")] = None
    grammar_file: Annotated[str | None, _output("The same, in a file.", metavar="FILE")] = None
    json_schema: Annotated[
        str | None, _output("A JSON Schema to satisfy.", "--json-schema", "-j", metavar="JSON")
    ] = None
    json_schema_file: Annotated[
        str | None, _output("The same, in a file.", "--json-schema-file", "-jf", metavar="FILE")
    ] = None
    lora: Annotated[list[str] | None, _output("An adapter. Repeatable.", metavar="FILE")] = None
    lora_scaled: Annotated[
        list[str] | None, _output("An adapter and its strength.", metavar="FILE:SCALE")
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
        adapters = [(path, 1.0) for path in self.lora or ()]
        return Generation(present(fields), [*adapters, *map(_scaled, self.lora_scaled or ())])


@dataclass
class Generation:
    _fields: dict[str, Any]
    _adapters: list[tuple[str, float]]

    async def fields(self, runner: LlamaRunner) -> dict[str, Any]:
        """As llama-server's request fields. Loads the adapters."""
        lora = [
            {"id": await runner.loadAdapter(at), "scale": scale} for at, scale in self._adapters
        ]
        return self._fields | ({"lora": lora} if lora else {})

    def options(self, runner: sync.LlamaRunner) -> Any:
        """As the options of a stream, without its input."""

        async def translate() -> dict[str, Any]:
            fields = await self.fields(runner._runner)
            return (await translate_fields(runner._runner, fields)).options

        return block_on(translate)
