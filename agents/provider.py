"""One request to a provider: retried while there is hope, and otherwise an outage with its cause."""

import json
import logging
import os
import random
import re
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import orjson

from jockey_env.agents.apis import APIS, Json
from jockey_env.agents.settings import Model
from jockey_env.errors import OutageError

_ADAPTED = ("max_tokens", "max_completion_tokens", "include")
"""The parameters that are renamed or left out for a server that refuses them."""
Fault = Literal["too_long", "garbled"]
"""The refusals that lie in the request or the model's reply, so that trying again would not help."""

_log = logging.getLogger(__name__)
_connecting = threading.Lock()
_LONGEST_BACKOFF_SECONDS, _LONGEST_WAIT_SECONDS = 60, 300
# Shorter keys are the placeholders of local servers, and may be ordinary words of a reply.
_SHORTEST_SECRET = 16
_NO_ANSWER = "no_answer"
"""Our own code for a failure whose text may be anything, such as half of a model's reply, and so proves no fault."""
_NO_CREDIT = re.compile(r"insufficient_(quota|balance|credit|funds)|billing|exceeded_current_quota|credit_balance")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|maximum (model|prompt) length|(prompt|input) is too long"
    r"|exceeds the maximum number of tokens|string_above_max_length|range of input length"
)
_UNSUPPORTED = re.compile("support|unknown|unrecogni|permitted|deprecated")
_GARBLED = re.compile(
    r"tool_use_failed|(failed to parse|error parsing) (tool call|input at pos)|model produced output that does not"
)


@dataclass(frozen=True)
class Failure:
    status: int | None
    """None if no answer came, or one that was empty."""
    text: str
    code: str = ""
    retry_after_seconds: float = 0

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.code))

    @property
    def passing(self) -> bool:
        return not self.no_credit and (self.status in (None, 408, 409, 429) or (self.status or 0) >= 500)

    @property
    def fault(self) -> Fault | None:
        said = f"{self.code} {self.text}".lower()
        # An account's limit, or a server's memory that other requests have filled, is not this request's fault.
        if "rate_limit" in self.code or _NO_ANSWER in self.code:
            return None
        if self.status == 413 or (self.status in (None, 400, 422) and _TOO_LONG.search(said)):
            return "too_long"
        return "garbled" if _GARBLED.search(said) else None


class Provider:
    def __init__(self, model: Model) -> None:
        self._model, self._api, self._key = model, APIS[model.chosen_api], model.key()
        with _connecting:
            self._client = _client(model.url, os.getpid())
        self._refused = _refused_parameters(model.url, model.model)

    def send(self, parameters: Json, items: list[Json]) -> tuple[Json, Json]:
        """The parameters as they were sent, and the reply, which for a `Fault` is `{"fault": ..., "error": ...}`."""
        retries, tried = 0, []
        while True:
            tried.append(sent := self._adapted(parameters))
            outcome = self._post(sent | {self._api.items_key: items})
            if not isinstance(outcome, Failure):
                return sent, outcome
            if outcome.fault:
                return sent, {"fault": outcome.fault, "error": outcome.text}
            if outcome.status in (400, 422):
                self._learn(outcome, sent)
                if self._adapted(parameters) not in tried:
                    continue
            if not outcome.passing or retries == self._model.retries:
                raise OutageError(f"{self._cause(outcome)}. Nothing was scored for this, and the run can go on later")
            self._wait(outcome, retries)
            retries += 1

    def _post(self, body: Json) -> Json | Failure:
        import openai

        options = {"headers": self._headers(), "timeout": self._model.timeout_seconds}
        try:
            content = self._client.post(self._api.path, cast_to=bytes, body=body, options=options)
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            return self._failure(error.status_code, error.body, float(wait) if re.fullmatch(r"\d+\.?\d*", wait) else 0)
        except openai.APIConnectionError as error:
            return self._failure(None, f"{error} {error.__cause__ or ''}")
        try:
            reply = self._storable(content)
            if error_given := reply.get("error"):
                return self._failure(None, error_given)
            if self._api.answered(reply):
                # A reply that could not be read back must not reach the record.
                self._api.said(reply, 0), self._api.tokens(reply)
                return reply
        except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
            pass
        quoted = f"the reply holds no answer: {content.decode(errors='replace')}"
        return self._failure(None, {"message": quoted, "code": _NO_ANSWER})

    def _headers(self) -> Json:
        import openai

        # The library takes an organisation and more headers from the environment. They are meant for OpenAI.
        ambient = () if self._model.at_openai else self._client.default_headers
        kept = ("accept", "content-type", "user-agent", "authorization")
        headers: Json = {name: openai.Omit() for name in ambient if name.lower() not in kept}
        return headers | {"Authorization": f"Bearer {self._key}" if self._key else openai.Omit()}

    def _storable(self, content: bytes) -> Any:
        """Without the key, NaN or half a character, so that the record gives back exactly this."""
        text = json.dumps(
            json.loads(content.decode(errors="replace"), parse_constant=lambda _: None), ensure_ascii=False
        )
        if self._key and len(self._key) >= _SHORTEST_SECRET:
            text = text.replace(self._key, "[key]")
        return orjson.loads(text.encode(errors="replace"))

    def _failure(self, status: int | None, error: Any, wait: float = 0) -> Failure:
        details = error if isinstance(error, dict) else {}
        if status is None and isinstance(details.get("code"), int):
            # Gateways answer 200 before the model has begun, and put a later error's status in the body.
            status = details["code"]
        text = " ".join(str(details.get("message") or error).encode(errors="replace").decode().split())
        text = text.replace(self._key, "[key]") if self._key else text
        code = " ".join(str(details.get(name) or "") for name in ("code", "type", "param"))
        return Failure(status, text[:500].rstrip("."), code.lower(), wait)

    def _learn(self, failure: Failure, sent: Json) -> None:
        said = f"{failure.code} {failure.text}".lower()
        # A complaint about the number is no reason to try another name, which the server might ignore.
        if _UNSUPPORTED.search(said) and not re.search("too large|at most", said):
            self._refused.update(name for name in _ADAPTED if name in sent and re.search(rf"\b{name}\b", said))

    def _adapted(self, parameters: Json) -> Json:
        others = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
        return {
            others[name] if name in self._refused else name: value
            for name, value in parameters.items()
            if name in others or name not in self._refused
        }

    def _wait(self, failure: Failure, retries: int) -> None:
        backoff = min(self._model.backoff_seconds * 2**retries, _LONGEST_BACKOFF_SECONDS)
        backoff *= random.SystemRandom().uniform(0.75, 1)
        seconds = min(max(backoff, failure.retry_after_seconds), _LONGEST_WAIT_SECONDS)
        _log.warning("%s. Trying again in %.0f s", self._cause(failure), seconds)
        time.sleep(seconds)

    def _cause(self, failure: Failure) -> str:
        if failure.no_credit:
            what = "is out of credit"
        elif failure.status in (401, 403):
            what = "refuses the key" if self._key else "wants a key, whose variable api_key_env must name"
        elif failure.passing:
            what = "is limiting the rate" if failure.status == 429 else "is not answering"
        elif self._model.chosen_api == "chat" and "responses" in failure.text.lower():
            what = "refuses the request, and may need api set to 'responses'"
        else:
            what = "refuses the request"
        status = f" (HTTP {failure.status})" if failure.status else ""
        return f"{self._model.model} at {self._model.url} {what}{status}: {failure.text}"


def complete(model: Model, messages: list[Json]) -> str:
    """The text of one reply, outside any trajectory: nothing is recorded, and no cap applies."""
    api = APIS[model.chosen_api]
    _, reply = Provider(model).send(api.parameters(model, []) | model.extra, messages)
    if reply.get("fault") == "too_long":
        raise OutageError(f"the context of {model.model} cannot hold the prompt: {reply['error']}")
    return "" if "fault" in reply else api.said(reply, 0).text


def unadapted(parameters: Json) -> Json:
    """The same for two requests that differ only in what was changed to suit a server."""
    kept = {name: value for name, value in parameters.items() if name not in (*_ADAPTED, "max_output_tokens")}
    return kept | {"max_output_tokens": output_limit(parameters)}


def output_limit(parameters: Json) -> int | None:
    """The most tokens that a request allows its reply, under any of the names for it."""
    limits = map(parameters.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


@cache
def _client(url: str, process: int) -> Any:
    """Connections are kept for the next request, but not shared with a forked process. Keys go with each request."""
    import openai

    return openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


@cache
def _refused_parameters(url: str, model: str) -> set[str]:
    return set()
