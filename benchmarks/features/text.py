"""Features that generate nothing."""

from collections.abc import Iterator
from pydoc_data.topics import topics

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.encoder import MODEL as EMBEDDER
from benchmarks.models import MEDIUM, model_file
from benchmarks.passages import passages
from llamarunner import sync

from .contest import SERVER, Contest, both_servers, timing

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_ENCODING = ("-b", 8192, "-ub", 8192, "-np", 16)


def tokenizing() -> Iterator[Contest]:
    library = Tokenizer.from_file(hf_hub_download(MEDIUM.partition(":")[0], "tokenizer.json"))
    whole, model = " ".join(topics.values()), model_file(MEDIUM)
    with sync.load(model) as runner, both_servers(model) as (ours, theirs):
        for text in (whole[:2000], whole):
            work = f"Tokenizing {len(text) // 1000} KB"
            python = {"Python": timing(runner.tokenize, text)}
            yield Contest(work, "tokenizers", python, timing(lambda x: library.encode(x).ids, text))
            request = ("/tokenize", {"content": text})
            yield Contest(work, SERVER, {"HTTP": timing(ours, *request)}, timing(theirs, *request))


def embedding() -> Iterator[Contest]:
    model = model_file(EMBEDDER)
    with (
        sync.load(model) as runner,
        both_servers(model, "--embeddings", theirs=_ENCODING) as (ours, theirs),
    ):
        for count in (1, 64):
            texts = passages(count, 20, 50)
            request = ("/v1/embeddings", {"input": texts})
            ways = {
                "Python": timing(runner.embed, {"inputs": texts}),
                "HTTP": timing(ours, *request),
            }
            yield Contest(f"Embedding {count} × 35 words", SERVER, ways, timing(theirs, *request))


def reranking() -> Iterator[Contest]:
    model = model_file(RERANKER)
    with (
        sync.load(model) as runner,
        both_servers(model, "--reranking", theirs=_ENCODING) as (ours, theirs),
    ):
        for count in (4, 64):
            body = {"query": "How are exceptions handled?", "documents": passages(count, 20, 50)}
            ways = {"Python": timing(runner.rerank, body), "HTTP": timing(ours, "/v1/rerank", body)}
            peer = timing(theirs, "/v1/rerank", body)
            yield Contest(f"Reranking {count} × 35 words", SERVER, ways, peer)
