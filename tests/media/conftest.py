from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import tiny_projectors as tiny_media


@dataclass
class Family:
    """A model, its projector, and `part(seed)`, which makes media for them."""

    model: Path
    projector: Path
    part: object = tiny_media.image


@pytest.fixture(scope="session")
def families(tmp_path_factory, tiny, sliding, recurrent):
    folder = tmp_path_factory.mktemp("families")

    def write(writer, **options):
        return writer(folder / f"{writer.__name__}{len(options)}.gguf", **options)

    return {
        "tiling": Family(write(tiny_media.write_tiling_model), write(tiny_media.write_tiling)),
        "non-causal": Family(sliding, write(tiny_media.write_non_causal)),
        "mrope": Family(write(tiny_media.write_mrope_model), write(tiny_media.write_mrope)),
        "audio": Family(tiny, write(tiny_media.write_audio), tiny_media.audio),
        "recurrent": Family(recurrent, write(tiny_media.write_audio, width=64), tiny_media.audio),
    }


@pytest.fixture
def start_family(start, families):
    async def start_family(name, **context):
        runner = await start(families[name].model, **{"nCtx": 1024} | context)
        await runner.loadProjector(families[name].projector)
        return runner

    return start_family
