"""Tests on one real Ray cluster. test_cluster.py runs them, inside a network namespace."""

import json
import os
import random
import select
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import psutil
import pytest

from benchmarks import local_ray
from benchmarks.local_ray import wait_for
from llamarunner._host.cpus import default_thread_count
from tests.ray_serve.deployed import KEY, Deployed, deploying, submit
from tests.ray_serve.examples import FOLDER, example_configs
from tests.server.process import ENDLESS, HELLO, message_of
from tests.support import tiny_models, tiny_projectors
from tests.support.running import generate

SLOTS, WAITING_ON_A_REPLICA, QUEUE = 2, 1, 12


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_ray.head_node(cpus=8):
        yield


@pytest.fixture(scope="module")
def pair(tiny):
    arguments = [f"model={tiny}", "replicas=2", f"options={{context: {{nSeqMax: {SLOTS}}}}}"]
    arguments += [f"api_keys=[{KEY}]", "max_body_mib=1", f"max_queue={QUEUE}", "alias=tiny"]
    local_ray.serve_run("--name=pair", "--route-prefix=/pair", local_ray.BUILDER, *arguments)
    assert "pair" in local_ray.applications()  # `serve run` exits with 0 after a failed deployment
    return Deployed("pair", "/pair")


def read_until(connection, marker):
    received = b""
    while marker not in received[-70_000:]:
        more = connection.recv(65536)
        assert more, received[-1000:]
        received += more
    return received


def chat(client, messages, **fields):
    """The reply, and the replica that gave it."""
    create = client.chat.completions.with_raw_response.create
    reply = create(model="any", messages=messages, temperature=0, **fields)
    return reply.parse(), reply.headers["x-replica"]


async def test_the_official_client_gets_the_runners_words(pair, start):
    runner = await start(flashAttn=True)
    expected = (await generate(runner, await runner.formatChat({"messages": HELLO}), 8)).text
    with pair.openai() as client:
        assert [model.id for model in client.models.list()] == ["tiny"]
        assert chat(client, HELLO, max_tokens=8)[0].choices[0].message.content == expected
        events, _ = chat(client, HELLO, max_tokens=8, stream=True)
        assert "".join(event.choices[0].delta.content or "" for event in events) == expected
        with pytest.raises(openai.BadRequestError, match="top_p"):
            chat(client, HELLO, top_p=7, stream=True)


def test_a_replica_takes_only_its_cpus_and_logs_through_ray(pair):
    replica = pair.replicas()[pair.complete(colour="red").headers["x-replica"]]
    assert "with nThreads 1." in pair.log_of(replica)
    wait_for(lambda: "unknown request field 'colour'" in pair.log_of(replica))


def test_guards(pair):
    wrong = {"x-api-key": "wrong"}
    assert pair.request("GET", "/health", wrong).json()["status"] == "ok"
    message_of(pair.request("POST", "/completion", wrong), 401)
    message_of(pair.request("GET", "/props", {"origin": "http://page"}), 403)
    message_of(pair.complete(prompt="a" * 2**20), 413)
    message_of(pair.request("POST", "/tokenize", content=iter([b" " * 2**19] * 3)), 413)
    assert len(pair.request("POST", "/tokenize", json={"content": "a " * 2**18}).content) > 2**18


def test_events_come_at_once_and_leaving_stops_the_work(pair):
    with (
        pair.send(ENDLESS | {"stream": True}) as streaming,
        pair.send(ENDLESS | {"prompt": "b"}, b"X-Request-Disconnect-Disabled: ?1"),
    ):
        read_until(streaming, b'"stop":false')
        pair.wait_for_streams(2)
    pair.wait_for_streams(0)
    assert pair.metric("ray_llamacpp_tokens_predicted_total") > 0


def test_clients_that_leave_at_any_moment_leave_nothing_running(pair):
    for number in range(60):
        with pair.send(ENDLESS | {"prompt": str(number), "stream": number % 2 == 0}):
            time.sleep(random.Random(number).uniform(0, 0.2) ** 2)
    for session in pair.sessions().values():

        def is_idle(session=session):
            health = pair.request("GET", "/health", {"x-session-id": session}).json()
            return health["slots_processing"] == 0

        wait_for(is_idle, 60)
    for replica in [*pair.replicas().values(), *pair.replicas("Gateway").values()]:
        assert "Traceback" not in pair.log_of(replica)


def test_one_busy_conversation_fills_every_replica_and_then_the_queue(pair):
    with ExitStack() as patient:
        with ExitStack() as leaving:
            for _ in range(2 * (SLOTS + WAITING_ON_A_REPLICA)):
                leaving.enter_context(pair.send(ENDLESS))
            pair.wait_for_streams(2 * SLOTS, 2 * WAITING_ON_A_REPLICA)
            short = {"prompt": "hello", "n_predict": 2}
            late = [patient.enter_context(pair.send(short)) for _ in range(QUEUE + 1)]
            [refused] = wait_for(lambda: select.select(late, [], [], 0)[0])
            reply = read_until(refused, b"unavailable_error")
            assert b"the queue is full" in reply
            assert b"retry-after: 1" in reply
            late.remove(refused)
            late.pop().close()
        for connection in late:
            read_until(connection, b'"tokens_predicted":2')
    pair.wait_for_streams(0)


def test_killing_a_replica_under_load(pair):
    (victim, doomed), (survivor, _) = pair.sessions().items()
    outcomes, is_over = [], False

    def keep_asking():
        while not is_over:
            began = time.monotonic()
            outcomes.append((began, pair.complete(n_predict=64, prompt=str(began)).status_code))

    session = f"X-Session-Id: {doomed}".encode()
    with (
        ThreadPoolExecutor() as pool,
        pair.send(ENDLESS | {"stream": True}, session) as streaming,
    ):
        assert victim.encode() in read_until(streaming, b'"stop":false')
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            wait_for(lambda: len(outcomes) > 10)
            pair.process_of(victim).kill()
            assert b"the replica stopped" in read_until(streaming, b"unavailable_error")
            killed = time.monotonic()
            assert pair.complete(doomed).raise_for_status().headers["x-replica"] != victim
            wait_for(lambda: len(pair.replicas().keys() - {victim}) == 2)
        finally:
            is_over = True
    assert [client.result() for client in clients] == [None] * 3
    assert {status for _, status in outcomes} <= {200, 503}
    assert {status for began, status in outcomes if began > killed} == {200}
    assert survivor in pair.sessions()


def test_killing_the_gateway_stops_its_work(pair):
    def ended_calls():
        """Ray logs a call when it stops counting it against the replica."""
        return sum(pair.log_of(one).count("CALL answer") for one in pair.replicas().values())

    [gateway] = pair.replicas("Gateway")
    with pair.send(ENDLESS | {"stream": True}), pair.send(ENDLESS):
        pair.wait_for_streams(2)
        before = ended_calls()
        pair.process_of(gateway, "Gateway").kill()
        pair.wait_for_streams(0)
        wait_for(lambda: ended_calls() == before + 2, 30)
    wait_for(lambda: pair.replicas("Gateway").keys() - {gateway})
    assert pair.complete().is_success


def test_conversations_stay_with_their_cache_and_spread():
    local_ray.serve_run(str(FOLDER / "serve.yaml"))
    local_ray.wait_until_running("llm")
    system = {"role": "system", "content": "You answer questions about numbers briefly. " * 5}
    # Long enough that the cache keeps each in RAM when the slots run out.
    counts = [" ".join(map(str, range(start, start + 24))) for start in range(10, 25)]
    # Ray names replicas at random, so all of these meet on one once in some 10,000 runs.
    chats = [[system, {"role": "user", "content": f"Go on: {count}"}] for count in counts]
    with Deployed("llm").openai() as client:
        firsts = [chat(client, messages, max_tokens=4) for messages in chats]
        for messages, (first, home) in zip(chats, firsts, strict=True):
            said = {"role": "assistant", "content": first.choices[0].message.content}
            messages += [said, {"role": "user", "content": "And then?"}]
            second, replica = chat(client, messages, max_tokens=1)
            cached = [one.usage.prompt_tokens_details.cached_tokens for one in (first, second)]
            print(f"{home}: {cached} of {first.usage.prompt_tokens}, {second.usage.prompt_tokens}")
            assert replica == home
            assert 2 * cached[0] < first.usage.prompt_tokens <= cached[1]
    assert len({home for _, home in firsts}) == 2
    submit()


def test_a_sandbox_worker_that_dies_or_hangs_is_replaced(tiny, tmp_path):
    model = shutil.copy(tiny, tmp_path)
    hasty = {"health_check_period_s": 1, "health_check_timeout_s": 5}
    overrides = [{"name": "Model", "graceful_shutdown_timeout_s": 2, **hasty}]
    with deploying("confined", overrides, model=model, sandbox=True) as app:

        def workers():
            [name] = app.replicas()
            return app.process_of(name).children()

        def fail_health_check(harm):
            [name], [worker] = app.replicas(), workers()
            harm(worker)
            wait_for(lambda: app.replicas().keys() - {name})
            assert app.complete().is_success
            wait_for(lambda: not worker.is_running())

        def kill_for_good(worker):
            os.truncate(model, 0)  # the runner restarts from this file, and a new replica by name
            os.unlink(model)
            shutil.copy(tiny, model)
            worker.kill()

        replicas, [worker] = app.replicas().keys(), workers()
        worker.kill()
        wait_for(lambda: set(workers()) - {worker})
        assert app.complete().headers["x-replica"] in replicas
        fail_health_check(kill_for_good)
        fail_health_check(psutil.Process.suspend)


def test_scaling_from_nothing_with_every_addition_and_draining(tmp_path):
    model = str(tiny_projectors.write_tiling_model(tmp_path / "model.gguf"))
    adapter = str(tiny_models.write_lora(tmp_path / "lora.gguf", seed=1))
    projector = str(tiny_projectors.write_tiling(tmp_path / "mmproj.gguf"))
    additions = {"adapters": [adapter], "projector": projector, "draft_model": model}
    scaling = {"min_replicas": 0, "max_replicas": 2, "target_ongoing_requests": 1}
    hasty = {"upscale_delay_s": 0, "look_back_period_s": 2, "metrics_interval_s": 1}
    overrides = [{"name": "Model", "autoscaling_config": scaling | hasty}]
    arguments = {"replicas": 0, "max_replicas": 2, "defaults": {"n_predict": 3}} | additions
    endless = ENDLESS | {"n_predict": -1}
    with deploying("elastic", overrides, model=model, **arguments) as app:
        assert app.replicas() == {}
        assert app.complete(n_predict=None).json()["tokens_predicted"] == 3
        assert app.request("GET", "/props").json()["modalities"]["vision"]
        assert [one["path"] for one in app.request("GET", "/lora-adapters").json()] == [adapter]
        with app.send(endless), app.send(endless), app.send(endless):
            wait_for(lambda: len(app.replicas()) == 2)
        with app.send(endless | {"stream": True, "t_max_predict_ms": 8000}) as draining:
            read_until(draining, b'"stop":false')
            submit()
            read_until(draining, b'"stop":true')


def test_a_model_that_cannot_load_says_why(tmp_path):
    (model := tmp_path / "broken.gguf").write_text("no model")
    overrides = [{"name": "Model", "max_constructor_retry_count": 1}]
    with (
        pytest.raises(RuntimeError, match=r"ModelError.*broken\.gguf"),
        deploying("broken", overrides, model=str(model)),
    ):
        pass


def test_the_kuberay_config_on_two_nodes(tiny, tmp_path):
    (keys := tmp_path / "keys").write_text(KEY)
    [application] = example_configs()["kuberay"]["applications"]
    application["args"] |= {"model": str(tiny), "api_key_file": str(keys)}
    with local_ray.second_node(cpus=4):
        submit(application)
        local_ray.wait_until_running("llm")
        here, there = Deployed("llm"), Deployed("llm", port=local_ray.PORT + 1)
        for deployment in ("Model", "Gateway"):
            assert len({one["node_id"] for one in here.replicas(deployment).values()}) == 2
        threads = f"with nThreads {min(4, default_thread_count())}."
        assert all(threads in here.log_of(one) for one in here.replicas().values())
        wait_for(
            lambda: any(one.laddr.port == local_ray.PORT + 1 for one in psutil.net_connections())
        )
        message_of(there.request("GET", "/props", {"x-api-key": "wrong"}), 401)
        for name, session in here.sessions().items():
            assert {there.complete(session).headers["x-replica"] for _ in range(4)} == {name}
        submit()


def test_several_models_and_ollamas_routes(tiny, hybrid):
    models = [{"model": str(tiny), "alias": "a"}, {"model": str(hybrid), "alias": "b"}]
    with deploying("several", models=models, models_max=1, defaults={"temperature": 0}) as app:
        replies = [app.complete(model=name).json() for name in "aba"]
        assert [reply["model"] for reply in replies] == list("aba")
        assert replies[0]["content"] == replies[2]["content"] != replies[1]["content"]
        message_of(app.complete(model="c"), 404)
        asked = {"model": "b", "prompt": "hello", "raw": True, "options": {"num_predict": 4}}
        lines = map(
            json.loads, app.request("POST", "/api/generate", json=asked).content.splitlines()
        )
        assert "".join(line["response"] for line in lines) == replies[1]["content"]
        assert [each["name"] for each in app.request("GET", "/api/ps").json()["models"]] == ["b"]
        wait_for(lambda: app.metric("ray_llamacpp_tokens_predicted_total") >= 4, 90)
