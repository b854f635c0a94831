"""Time and memory for each queued stream, at 80 and at 800 of them."""

import asyncio
import sys
import time

from benchmarks.memory import resident_mebibytes
from llamarunner import load


async def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    async with load(name) as runner:
        # The first is a warm-up.
        for run, count in enumerate((16, 80, 800)):
            before, started = resident_mebibytes(), time.perf_counter()
            options = {"maxGeneratedTokens": 2, "stopOnEndOfGenerationTokens": False}
            streams = [
                runner.createGenerationStream({"prompt": [run + 50, 1000 + n, 99], **options})
                for n in range(count)
            ]
            await streams[0].text()
            queued = resident_mebibytes() - before
            await asyncio.gather(*(stream.text() for stream in streams))
            each = (time.perf_counter() - started) / count * 1000
            if run:
                print(f"{count} streams: {each:.1f} ms each, {queued:.1f} MiB more while queued")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
