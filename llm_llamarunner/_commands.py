"""`llm llamarunner`: adds, lists and removes models."""

import json
import re
from typing import IO, Any

import click
import llm

from . import _registry
from ._errors import PluginError, reporting_errors
from ._registry import PREFIX, Entry


@click.group(name="llamarunner")
def commands() -> None:
    """Add, list and remove the local models that llamarunner runs"""


def _values(pairs: tuple[tuple[str, str], ...]) -> dict[str, Any]:
    values = {}
    for key, text in pairs:
        try:
            values[key.replace("-", "_")] = json.loads(text.lower())
        except (ValueError, RecursionError):
            values[key.replace("-", "_")] = text
    return values


def _refuse_taken(name: str) -> None:
    """A prompt meant for a local model must never go to another plugin's, nor the reverse."""
    known: list[Any] = [*llm.get_models_with_aliases(), *llm.get_embedding_models_with_aliases()]
    for each in known:
        model_id = each.model.model_id
        if name in (model_id, *each.aliases) and model_id != PREFIX + name:
            raise PluginError(f"{name} already stands for {model_id}; choose another NAME")


@commands.command()
@click.argument("model")
@click.argument("name", required=False)
@click.option(
    "-o",
    "--option",
    "options",
    type=(str, str),
    multiple=True,
    help="An option to load the model with, such as: -o n_ctx 16384",
)
@click.option(
    "--sandbox", is_flag=True, help="Run the model in a sandboxed process, if you do not trust it"
)
@click.option(
    "--projector",
    type=click.Path(exists=True, dir_okay=False),
    help="The projector (mmproj) file that lets the model read images or audio",
)
@click.option(
    "--chat-template",
    type=click.File("rb"),
    help="A file with a Jinja chat template to use instead of the model's own",
)
@click.option(
    "--embedding",
    is_flag=True,
    help="Add the model as an embedding model, even though it could chat",
)
@click.option(
    "--pooling",
    type=click.Choice(["mean", "cls", "last"]),
    help="How the vectors of a text's tokens are combined into one embedding",
)
@click.option(
    "--truncate", is_flag=True, help="Shorten a text that is too long to embed, instead of failing"
)
def add(
    model: str,
    name: str | None,
    options: tuple[tuple[str, str], ...],
    chat_template: IO[bytes] | None,
    embedding: bool,
    **settings: Any,
) -> None:
    """Add a model, or replace the one called NAME

    MODEL is a GGUF file, a folder, or a Hugging Face name such as owner/repo:Q4_K_M, which is
    downloaded now. NAME is what you then pass to `llm -m`. The default is the name of the file or
    the repository.
    """
    from llamarunner._fields.decoding import decode_text

    from ._adding import completed, name_and_source

    with reporting_errors():
        default_name, source = name_and_source(model)
        if name is None:
            name = re.sub(r"[^\w.:+@-]+", "-", default_name).strip(".:+@-")
        name = name.removeprefix(PREFIX)
        _registry.check_name(name)
        _registry.read()  # a fault in the file shows before a long download
        _refuse_taken(name)
        template = decode_text(chat_template.read(), chat_template.name) if chat_template else None
        entry = Entry(
            model=model,
            source=source,
            kind="embedding" if embedding else "chat",
            chat_template=template,
            options=_values(options),
            **settings,
        )
        entry = completed(entry)
        with _registry.changing() as entries:
            verb = "Replaced" if name in entries else "Added"
            entries[name] = entry
    usage = f"llm -m {name} 'Hello'" if entry.kind == "chat" else f"llm embed -m {name} -c 'Hello'"
    click.echo(f"{verb} {PREFIX}{name}. Try: {usage}")


@commands.command(name="list")
@click.option("as_json", "--json", is_flag=True, help="Show every setting, as JSON")
def list_models(as_json: bool) -> None:
    """List the models that have been added"""
    entries = _registry.read()
    if as_json:
        click.echo(
            json.dumps({name: each.model_dump() for name, each in entries.items()}, indent=2)
        )
        return
    if not entries:
        click.echo("No models yet. Add one with: llm llamarunner add MODEL", err=True)
    for name, entry in entries.items():
        abilities = ", ".join([entry.kind, *entry.modalities])
        click.echo(f"{PREFIX}{name} ({abilities}): {entry.source or entry.model}")


@commands.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a model from llm, without deleting its files"""
    name = name.removeprefix(PREFIX)
    with reporting_errors(), _registry.changing() as entries:
        if name not in entries:
            known = f"; there are: {', '.join(entries)}" if entries else ""
            raise PluginError(f"no model is called {name}{known}")
        del entries[name]
    click.echo(f"Removed {PREFIX}{name}")


@commands.command()
def path() -> None:
    """Show the path of the file that lists the added models"""
    click.echo(_registry.path())
