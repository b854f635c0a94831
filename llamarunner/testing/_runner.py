"""A real runner over a fake model."""

from collections.abc import Sequence

from typing_extensions import Unpack

from .. import sync
from .._asking import ChooseOptions
from .._asking.prompts import Prompt, read_prompt
from .._runner.runner import LlamaRunner
from ._model import FakeModel
from ._script import Asked, Replies, Script, Vectors


class FakeRunner(LlamaRunner):
    """A `LlamaRunner` that is ready at once, and whose model says what you tell it to.

    All but the model is real: options are checked, tools run, and `output` is parsed.

    Args:
        replies: What the model says, in order, or a function from each `Asked` to that. Each is a
            text, a `FakeCall`, a `FakeReply`, or an exception to raise.
        vectors: Each text's embedding, as a dictionary or a function. They also rank documents.
            Left out, texts that share words are near each other.

    Example:
        >>> (await FakeRunner(["7"]).ask("Sum?", output=int)).value
    """

    def __init__(self, replies: Replies = (), *, vectors: Vectors | None = None) -> None:
        super().__init__()
        self._model = FakeModel(Script(replies), vectors)
        self._session.adopt(self._model, "fake")

    @property
    def asked(self) -> list[Asked]:
        """Every stream, choice, embedding and reranking so far."""
        return self._model.asked

    def blocking(self) -> sync.LlamaRunner:
        """This runner, for code that uses `llamarunner.sync`."""
        return sync.LlamaRunner._over(self)  # noqa: SLF001

    async def choose(
        self, prompt: Prompt, labels: Sequence[str], **options: Unpack[ChooseOptions]
    ) -> dict[str, float]:
        """The next reply is the label, and is certain."""
        given = {"messages": await read_prompt(prompt), "labels": list(labels), **options}
        reply = self._model.reply_to(Asked("choose", given))
        if reply.error:
            raise reply.error
        if reply.text not in labels:
            raise AssertionError(f"the fake's reply {reply.text!r} is none of the labels {labels}")
        return {label: float(label == reply.text) for label in (reply.text, *labels)}
