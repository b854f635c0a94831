"""Calls the playground's routes as its page does."""

import base64
from dataclasses import dataclass

from tests.server.process import HELLO, events_of
from tests.support import tiny_projectors

WARM = [{"type": "top-k", "topK": 12}, {"type": "temperature", "temp": 2}]


def with_picture(seed):
    data = base64.b64encode(tiny_projectors.image(seed)["data"]).decode()
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return [{"role": "user", "content": [picture, {"type": "text", "text": "what"}]}]


@dataclass
class Reply:
    body: dict
    context: dict
    steps: list
    kept_steps: int
    ending: dict

    @property
    def tokens(self):
        return [token for step in self.steps for token in step["tokens"]]

    @property
    def ids(self):
        return [token["id"] for token in self.tokens]

    def text(self, kind="content"):
        return "".join(step[kind] for step in self.steps)

    def position(self, count, *further):
        steps, covered = [], 0
        for step in self.steps:
            covered += len(step["tokens"])
            if covered > count or step["calls"]:
                break
            texts = {key: step[key] for key in ("content", "reasoning")}
            steps.append(texts | {"count": len(step["tokens"])})
        return {"context": self.context, "tokens": [*self.ids[:count], *further], "steps": steps}


class Playground:
    def __init__(self, http):
        self.http = http

    async def post(self, route, **body):
        return await self.http.post(f"/playground/{route}", json=body)

    async def call(self, route, **body):
        response = await self.post(route, **body)
        assert response.status_code == 200, response.text
        return events_of(response.text) if body.get("stream") else response.json()

    async def _read(self, body, earlier=None, **more):
        events = await self.call("reply", **body, **more, stream=True)
        by_type = {event["type"]: event for event in events}
        kept = by_type["start"]["keptSteps"]
        steps = [event["step"] for event in events if event["type"] == "step"]
        context = earlier.context if earlier else by_type["context"]["context"]
        steps = earlier.steps[:kept] + steps if earlier else steps
        return Reply(body, context, steps, kept, by_type["end"]["ending"])

    async def reply(self, **fields):
        usual = {"messages": HELLO, "samplers": WARM, "seed": 1, "max_tokens": 24}
        return await self._read(usual | fields)

    async def resume(self, reply, index, token, **fields):
        return await self._read(reply.body | fields, reply, position=reply.position(index, token))

    async def trace(self, reply, index, **fields):
        body = reply.body | fields
        return (await self.call("trace", **body, position=reply.position(index)))["stages"]


def logprobs(stage):
    return {token["id"]: token["logprob"] for token in stage["top"]}
