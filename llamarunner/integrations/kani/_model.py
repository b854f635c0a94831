"""`engine.model`: the part of llama-cpp-python's `Llama` that prompt builders use."""

from collections.abc import Sequence
from typing import Any, NoReturn

from ..._loop.blocking import block_on
from .._loading import BackgroundLoad


class Model:
    """Every method blocks, and first waits for the model to load."""

    def __init__(self, loading: BackgroundLoad) -> None:
        self._loading = loading

    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = False) -> list[int]:
        runner = self._loading.result().runner
        options: Any = {"addBosAndEos": add_bos, "parseSpecialControlTokens": special}
        return block_on(lambda: runner.tokenize(text.decode(errors="replace"), options))

    def detokenize(self, tokens: Sequence[int], *, special: bool = False) -> bytes:
        runner = self._loading.result().runner
        text = block_on(lambda: runner.detokenize(tokens, {"renderSpecialTokens": special}))
        return text.encode()

    def n_ctx(self) -> int:
        return self._loading.result().info.context.nCtx

    def n_vocab(self) -> int:
        return self._loading.result().info.nVocab

    def token_bos(self) -> int:
        token = self._loading.result().info.specialTokens.bos
        return -1 if token is None else token

    def token_eos(self) -> int:
        token = self._loading.result().info.specialTokens.eos
        return -1 if token is None else token

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self._loading.result().info.metadata)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"model.{name} is not supported; `await engine.ready()` gives the LlamaRunner"
        )
