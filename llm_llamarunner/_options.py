"""What `-o` takes. The names are llama-server's, whose mapping does the checking."""

import json
from typing import Any

import pydantic

from ._sampling_options import SamplingOptions

LOAD_OPTIONS = {"n_ctx", "n_gpu_layers", "n_threads"}
CHAT_OPTIONS = {"json_object", "parallel_tool_calls", "show_schema", "template_args", "tool_choice"}


def _option(description: str) -> Any:
    return pydantic.Field(None, description=description)


def _is_json(value: object, openings: str) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(tuple(openings))


class Options(SamplingOptions):
    max_tokens: int | None = _option("The most tokens to generate. The default is no limit.")
    seed: int | None = _option("The random seed: the same seed gives the same reply.")
    stop: str | list[str] | None = _option(
        "End the reply just before this text. Give a JSON list for several texts."
    )
    logit_bias: dict[str | int, Any] | None = _option(
        "A JSON object that maps token ids or texts to an amount to add to their logits. "
        "Positive makes them likelier, and negative less likely."
    )
    samplers: str | list[Any] | None = _option(
        "The samplers to run, in order, as a JSON list: either their names, or stages such as "
        '{"type": "top-k", "topK": 5}.'
    )
    grammar: str | None = _option("A GBNF grammar that the reply must follow.")
    json_object: bool | None = _option("The reply must be a JSON object.")
    show_schema: bool | None = _option(
        "Show the model the --schema in the prompt, as well as enforcing it. The default is true."
    )
    tool_choice: str | None = _option(
        "Whether the model may call a tool (auto), must not (none) or must (required), or the "
        "name of the tool that it must call. Only a chain's first step is forced."
    )
    parallel_tool_calls: bool | None = _option("Allow several tool calls in one reply.")
    template_args: dict[str, Any] | None = _option(
        'Extra variables for the chat template, as JSON: {"enable_thinking": false}.'
    )
    max_duration_ms: float | None = _option("End the reply after this many milliseconds.")
    n_ctx: int | None = _option(
        "The context length: the most tokens in a conversation. Changing it reloads the model."
    )
    n_gpu_layers: int | None = _option(
        "How many of the model's layers run on the GPU: -1 is all, and 0 is none. Changing it "
        "reloads the model."
    )
    n_threads: int | None = _option(
        "How many threads to compute with. Changing it reloads the model."
    )

    @pydantic.field_validator("logit_bias", "samplers", "template_args", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        return json.loads(str(value)) if _is_json(value, "[{") else value

    @pydantic.field_validator("stop", mode="before")
    @classmethod
    def _from_json_list(cls, value: object) -> object:
        try:
            texts = json.loads(str(value)) if _is_json(value, "[") else None
        except ValueError:
            return value  # "[INST]" is a stop string
        return texts if texts and all(isinstance(text, str) for text in texts) else value

    @pydantic.field_validator("*")
    @classmethod
    def _check(cls, value: object, about: pydantic.ValidationInfo) -> object:
        """Refuses a bad value before the model loads, and before `llm` saves it as a default."""
        from llamarunner._fields.server.names import read_fields
        from llamarunner.integrations._loading import FLAT_OPTIONS

        given = {str(about.field_name): value}
        if about.field_name in LOAD_OPTIONS:
            FLAT_OPTIONS.check(given, "")
        else:
            read_fields(given)
        return value
