"""A program's holes, each filled whole by a model that gives no probabilities."""

import json
import os
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._errors import CapabilityError
from .._models import Sampling, Usage
from .._remote import Completion, OpenAIModel
from .._remote.filling import Filler
from .branch import Branch
from .disk import Store
from .requests import Gen
from .space import Space


class RemoteSpace(Space):
    def __init__(
        self, model: OpenAIModel, cache: str | os.PathLike[str] | None, *common: Any
    ) -> None:
        super().__init__(*common)
        self._model = model
        self._store = None if cache is None else Store(cache, lambda: model.revision)

    async def fill(self, branch: Branch, sampling: Sampling, is_again: bool) -> Branch:
        """The branch at the end of its hole. If `is_again`, the last attempt led to a dead end."""
        request, transcript = branch.node.request, branch.node.transcript
        assert isinstance(request, Gen)
        prompt = transcript.messages() if transcript.is_chat else transcript.whole()
        if not isinstance(prompt, str) and prompt[-1]["role"] != "assistant":
            raise CapabilityError("a remote model fills holes only in the assistant's messages")
        await self.history.revive([branch.node])
        seed = int(self.rng.integers(2**30)) if self.is_seeded else None
        ask = self._model.complete if self._store is None else partial(self._ask, self._store)
        left = self.max_tokens - branch.length
        budget = min(left, request.max_tokens or left)
        filler = Filler(self._model, prompt, request.hole, budget, sampling, seed, is_again, ask)
        cause = await self.scorer.compute(filler.run, self.is_async)
        self.counts.update({key: count for key, count in asdict(filler.usage).items() if count})
        output = filler.output
        may_close = left > 0 and request.may_close
        if output.finish == "closed_by_budget" and not may_close:
            cause = f"the run's max_tokens, {self.max_tokens}, are used up"
        if cause is not None:
            return self.kill(branch, cause)
        return replace(branch, output=output, length=branch.length + output.length)

    def _ask(self, store: Store, *args: Any, **options: Any) -> Completion:
        """Like the model's `complete`, but a greedy request is made only once."""
        model = self._model
        if options["temperature"] or options["warmth"]:
            return model.complete(*args, **options)
        fresh: list[Completion] = []

        def answer(_: list[int]) -> list[bytes | None]:
            fresh.append(reply := model.complete(*args, **options))
            kept = [reply.text, reply.is_cut, reply.tokens, reply.continues]
            return [None if reply.is_drawn else json.dumps(kept).encode()]

        manner = [model.json_schema, model.completions, model.continues_chat]
        (data,) = store.fetch([[args, options, manner]], answer)
        if data is None or fresh:
            return fresh[0]
        text, is_cut, tokens, continues = json.loads(data)
        return Completion(text, is_cut, tokens, Usage(), continues)

    async def _score(self, branches: list[Branch]) -> list[Any]:
        raise CapabilityError(
            "dist and observe need token probabilities, which a remote model does not give"
        )
