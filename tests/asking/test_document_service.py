"""examples/document_service.py, tested as its author would: with fakes."""

import runpy
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from llamarunner.testing import FakeRunner
from tests.support.platforms import linux_only

EXAMPLE = Path(__file__).parents[2] / "examples" / "document_service.py"
BIRDS = "Owls hunt at night. " * 30 + "\n\nA pelican's pouch holds eleven litres of water."
QUESTION = "How much water does a pelican's pouch hold?"


@pytest.fixture
def app():
    return runpy.run_path(str(EXAMPLE))["app"]


def client_with(app, writer):
    """Outside a `with`, it does not run the lifespan that loads the models."""
    app.state.embedder, app.state.reranker, app.state.writer = FakeRunner(), FakeRunner(), writer
    return TestClient(app)


def answer(client):
    client.put("/documents/birds", json={"text": BIRDS}).raise_for_status()
    client.put("/documents/empty", json={"text": ""}).raise_for_status()
    return client.post("/ask", json={"question": QUESTION})


def test_the_model_reads_the_passages_that_are_cited(app):
    writer = FakeRunner(["Eleven litres."])
    reply = answer(client_with(app, writer)).json()
    best = reply["citations"][0]
    assert (reply["answer"], best["document"]) == ("Eleven litres.", "birds")
    assert BIRDS[best["start"] : best["end"]] == best["text"]
    assert "eleven litres" in best["text"]
    assert writer.asked[0].prompt.startswith(best["text"])


def test_without_documents_the_model_is_not_asked(app):
    response = client_with(app, writer := FakeRunner()).post("/ask", json={"question": "Why?"})
    assert (response.status_code, writer.asked) == (409, [])


def test_a_busy_model_is_a_504(app):
    assert answer(client_with(app, FakeRunner([TimeoutError()]))).status_code == 504


@pytest.mark.heavy
@linux_only("confinement")
def test_with_the_real_models(app):
    with TestClient(app) as client:
        reply = answer(client).json()
    print(reply["answer"])
    assert "eleven litres" in reply["answer"].replace("11", "eleven").replace("liters", "litres")
