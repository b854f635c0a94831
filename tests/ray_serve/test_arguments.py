"""The builder, which needs no cluster."""

import sys
from pathlib import Path

import pytest

from llamarunner import OptionError
from llamarunner._host.cpus import default_thread_count
from llamarunner.integrations.ray import build_app
from llamarunner.integrations.ray._arguments import read_arguments
from llamarunner.integrations.ray._model import options_within
from tests.ray_serve.examples import example_configs
from tests.support.running import run_python


def models_of(**arguments):
    gateway = build_app({"model": "m.gguf"} | arguments)._bound_deployment
    return gateway.init_args[0]._bound_deployment


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": None}, "model: is required"),
        ({"replica": 2}, "replica: unknown key; did you mean replicas"),
        ({"replicas": "two"}, "replicas: expected an integer, got 'two'"),
        ({"replicas": 0}, "replicas: may be 0 only with max_replicas"),
        ({"replicas": 3, "max_replicas": 2}, "max_replicas: must be at least replicas"),
        ({"cpus": -1}, "cpus: must be from 0"),
        ({"options": {"context": {"nctx": 1}}}, "options.context.nctx: .* did you mean nCtx"),
        ({"options": "{context: "}, "options: expected a dictionary"),
        ({"sandbox": "strict"}, "sandbox: expected one of process"),
        ({"memory_limit_mib": 512}, "memory_limit_mib: .* needs sandbox"),
        ({"api_keys": "secret"}, "api_keys: expected a list"),
        ({"api_keys": ""}, "api_keys: expected a list"),
        ({"api_keys": "#secret"}, "api_keys: expected a list"),
        ({"api_keys": [" "]}, "api_keys: .* none of them empty"),
        ({"max_queue": 0}, "max_queue: must be from 1"),
        ({"defaults": {"temprature": 0}}, "defaults.temprature: .* did you mean temperature"),
        ({"defaults": {"top_p": 7}}, "defaults.top_p: must be"),
        ({"defaults": {"lora": [{"id": 0}]}}, "defaults.lora: has no default"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(OptionError, match=message):
        build_app({"model": "m.gguf"} | arguments)


def test_command_line_text_means_what_a_config_file_does():
    typed = {"replicas": 2, "cpus": 0.5, "sandbox": True, "options": {"context": {"nCtx": 64}}}
    text = {"replicas": "2", "cpus": "0.5", "sandbox": "true", "options": "{context: {nCtx: 64}}"}
    read = read_arguments({"model": "7", "alias": "no"} | text)
    assert read == read_arguments({"model": Path("7"), "alias": "no"} | typed)
    assert (read.specs[0].model, read.specs[0].alias, read.cpus) == ("7", "no", 0.5)


def test_a_key_in_the_builders_environment_reaches_the_gateway(monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "a,b")
    assert read_arguments({"model": "m", "api_keys": ["c"]}).settings.api_keys == ["c", "a", "b"]
    monkeypatch.setenv("LLAMA_ARG_API_KEY_FILE", "keys.txt")
    assert read_arguments({"model": "m"}).api_key_file == "keys.txt"


def test_rays_limits_follow_the_slots():
    models = models_of(options={"context": {"n_seq_max": 4}}, replicas=0, max_replicas=5)
    scaling = models._deployment_config.autoscaling_config
    assert (scaling.min_replicas, scaling.max_replicas) == (0, 5)
    assert scaling.target_ongoing_requests < 4 < models.max_ongoing_requests


def test_a_replica_reserves_the_threads_that_it_was_given():
    assert models_of(options={"context": {"nThreads": 6}}).ray_actor_options["num_cpus"] == 6


@pytest.mark.parametrize(("cpus", "threads"), [(0.25, 1), (1.9, 1), (500, default_thread_count())])
def test_threads_follow_the_replicas_cpus(cpus, threads):
    assert options_within({"CPU": cpus}, {}) == {"nGpuLayers": 0, "context": {"nThreads": threads}}


def test_given_options_and_reserved_gpus_are_left_alone():
    given = {"nGpuLayers": 3, "context": {"nThreads": 7}}
    assert options_within({"CPU": 1}, given) == given
    assert "nGpuLayers" not in options_within({"GPU": 0.5}, {})


@pytest.mark.parametrize("name", ["serve", "kuberay"])
def test_examples_are_valid(name):
    from ray.serve.schema import ServeDeploySchema

    [application] = ServeDeploySchema.model_validate(example_configs()[name]).applications
    assert sys.modules[application.import_path.partition(":")[0]].build_app(application.args)


def test_ray_is_imported_only_on_use_and_named_when_missing():
    finished = run_python("""
        import sys, llamarunner.integrations, llamarunner.server
        assert "ray" not in sys.modules
        sys.modules["ray"] = None
        import llamarunner.integrations.ray
    """)
    assert finished.stderr.endswith("install llamarunner's ray extra\n")
