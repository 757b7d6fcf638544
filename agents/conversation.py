"""A conversation with a model, written to the record as it goes and answered from it on a resumed run."""

from collections.abc import Sequence

import orjson

from jockey_env.agents import spending
from jockey_env.agents.apis import APIS, Call, Json, Said, Tokens, message
from jockey_env.agents.deltas import delta
from jockey_env.agents.provider import Provider, output_limit, unadapted
from jockey_env.agents.settings import Model
from jockey_env.errors import InputError, OutageError
from jockey_env.record.events import Exchanged
from jockey_env.record.log import Journal


class TooLong(Exception):
    """The request does not fit the model's context, and `shorten` has rounds to drop."""


class Conversation:
    """Instructions, a task, and then rounds: each a turn of the model's with all that answered it."""

    def __init__(self, model: Model, journal: Journal, system: str, task: str, tools: Sequence[Json] = ()) -> None:
        self._model, self._journal, self._api = model, journal, APIS[model.chosen_api]
        self._parameters = self._api.parameters(model, list(tools)) | model.extra
        self._system, self._task = message("system", system), message("user", task)
        self._rounds: list[list[Json]] = []
        self._sent_items: list[Json] = []
        self._sent_parameters: Json = {}
        self.written_tokens: int | None = None
        """In the latest turn."""
        self.allowed_tokens = output_limit(self._parameters)

    def ask(self) -> Said:
        """The model's next turn, or `TooLong`."""
        items = [self._system, self._task, *(item for each in self._rounds for item in each)]
        request = {"api": self._model.chosen_api, "items": delta(self._sent_items, items)}
        event = self._journal.exchange(lambda: self._exchange(request, items))
        self._check(event, request)
        self._sent_items, self.written_tokens = items, event.output_tokens
        if (fault := event.reply.get("fault")) == "too_long":
            raise TooLong(event.reply["error"])
        said = Said(broken=True) if fault else self._api.said(event.reply, event.at.sequence)
        self._rounds.append(list(said.items))
        return said

    def answer(self, call: Call, text: str) -> None:
        self._rounds[-1].append(self._api.result(call, text))

    def tell(self, text: str) -> None:
        self._rounds[-1].append(message("user", text))

    def shorten(self, task: str) -> None:
        """Drop the oldest whole rounds, a third of the text or more. The new `task` says what they must not take."""
        sizes = [len(orjson.dumps(each)) for each in self._rounds]
        kept = 2 * sum(sizes) / 3
        # The latest round goes only when it is the last one left.
        dropped = next((count for count in range(1, len(sizes)) if sum(sizes[count:]) <= kept), len(sizes) - 1)
        del self._rounds[: max(dropped, 1)]
        if task != self._task["content"]:
            self._task = message("user", task)

    def _exchange(self, request: Json, items: list[Json]) -> Json:
        model = self._model
        spending.check_cap(self._journal.record, model)
        parameters, reply = Provider(model).send(self._parameters, items)
        request = request | ({} if parameters == self._sent_parameters else {"parameters": parameters})
        too_long = reply.get("fault") == "too_long"
        tokens = Tokens(0, 0, 0) if too_long else self._api.tokens(reply)
        # An outage is raised before anything is recorded, so that a resumed run asks again.
        if too_long and not self._rounds:
            raise too_small(f"the context of {model.model} cannot hold the task: {reply['error']}")
        if None in tokens:
            request["bytes"] = len(orjson.dumps([parameters, items]))
        billed = spending.billable(request, reply, tokens.input, tokens.output)
        return {
            "request": request,
            "reply": reply,
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "dollars": model.prices.dollars(*billed, tokens.cached) if model.prices else None,
        }

    def _check(self, event: Exchanged, request: Json) -> None:
        """A recorded reply may answer only the request that it was given to."""
        recorded = event.request if isinstance(event.request, dict) else {}
        self._sent_parameters = recorded.get("parameters", self._sent_parameters)
        then, now = unadapted(self._sent_parameters) | recorded, unadapted(self._parameters) | request
        ignored = {"parameters", "bytes"}
        if changed := sorted(name for name in {*then, *now} - ignored if then.get(name) != now.get(name)):
            what = " and ".join("prompt" if name == "items" else name for name in changed)
            raise InputError(f"the record was made with another {what}: only the same agent can resume a run")


def too_small(cause: str) -> OutageError:
    return OutageError(f"{cause}. Nothing was scored for this, and the run can go on with a larger context")
