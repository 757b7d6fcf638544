"""Chat Completions and Responses: how each spells a request, a model's turn and a tool's result."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from jockey_env.agents.settings import Api, Model

Json = dict[str, Any]
_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_NOTHING = "(no reply)"


class Turn(NamedTuple):
    """The roles are `system`, `user`, `reasoning`, `assistant`, `call`, `tool` and `provider`."""

    role: str
    text: str


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    text: str
    """The arguments as the model wrote them."""
    arguments: Json | None
    """None unless they are a JSON object."""

    @property
    def echo(self) -> Json:
        """Sent back, a malformed call would make the provider refuse every later request."""
        arguments = self.text if self.arguments else "{}"
        return {"name": self.name if _TOOL_NAME.fullmatch(self.name) else "unknown", "arguments": arguments}


@dataclass(frozen=True)
class Said:
    """One reply of a model."""

    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    broken: bool = False
    """It was cut off, or the server could not make sense of it."""
    items: list[Json] = field(default_factory=lambda: [message("assistant", _NOTHING)])
    """What stands for it in later requests."""
    out_of_tokens: bool = False


class Tokens(NamedTuple):
    input: int | None
    output: int | None
    cached: int


class Chat:
    path, items_key = "/chat/completions", "messages"

    def parameters(self, model: Model, tools: list[Json]) -> Json:
        return _without_blanks(
            model=model.model,
            tools=[{"type": "function", "function": tool} for tool in tools],
            reasoning_effort=model.reasoning_effort,
            **{"max_completion_tokens" if model.at_openai else "max_tokens": model.max_output_tokens},
        )

    def answered(self, reply: Json) -> bool:
        choice = (reply.get("choices") or [{}])[0]
        failed = choice.get("finish_reason") in ("error", "insufficient_system_resource")
        return _spoilt(choice) or (isinstance(choice.get("message"), dict) and not failed)

    def said(self, reply: Json, turn: int) -> Said:
        choice = reply["choices"][0]
        given, broken = choice.get("message") or {}, _spoilt(choice)
        text, asked = _text(given.get("content") or given.get("refusal")), given.get("tool_calls") or []
        calls = _calls([(each.get("id"), each.get("function") or {}) for each in asked], turn, broken)
        # Providers need their reasoning back, each under its own name, and some sign each call.
        item = {name: given[name] for name in ("reasoning_content", "reasoning_details") if given.get(name) is not None}
        item |= message("assistant", text or ("" if calls else _NOTHING))
        if calls:
            item["tool_calls"] = [
                _without_blanks(id=call.id, type="function", function=call.echo, extra_content=own.get("extra_content"))
                for call, own in zip(calls, asked, strict=True)
            ]
        reasoning = _text(given.get("reasoning_content") or given.get("reasoning"))
        return Said(text, reasoning, calls, broken, [item], choice.get("finish_reason") == "length")

    def result(self, call: Call, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def tokens(self, reply: Json) -> Tokens:
        return _tokens(reply, "prompt_tokens", "completion_tokens")


class Responses:
    path, items_key = "/responses", "input"

    def parameters(self, model: Model, tools: list[Json]) -> Json:
        # The provider stores nothing, so the record alone can continue a conversation.
        return _without_blanks(
            model=model.model,
            tools=[{"type": "function", **tool, "strict": False} for tool in tools],
            reasoning=_without_blanks(effort=model.reasoning_effort),
            max_output_tokens=model.max_output_tokens,
            store=False,
            include=["reasoning.encrypted_content"],
        )

    def answered(self, reply: Json) -> bool:
        status = reply.get("status")
        return status in ("completed", "incomplete") or (status is None and bool(reply.get("output")))

    def said(self, reply: Json, turn: int) -> Said:
        output, broken = reply.get("output") or [], reply.get("status") == "incomplete"
        asked, messages, thoughts = (
            [item for item in output if item.get("type") == kind] for kind in ("function_call", "message", "reasoning")
        )
        calls = _calls([(item.get("call_id"), item) for item in asked], turn, broken)
        echoes = {id(item): item | call.echo | {"call_id": call.id} for item, call in zip(asked, calls, strict=True)}
        items = [echoes.get(id(item), item) for item in output]
        # Reasoning that led to nothing is refused when it is sent back.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        text = "\n".join(_text(item.get("content")) for item in messages)
        reasoning = "\n".join(_text(item.get("content") or item.get("summary")) for item in thoughts)
        out_of_tokens = broken and (reply.get("incomplete_details") or {}).get("reason") != "content_filter"
        return Said(text, reasoning.strip(), calls, broken, items or Said().items, out_of_tokens)

    def result(self, call: Call, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}

    def tokens(self, reply: Json) -> Tokens:
        return _tokens(reply, "input_tokens", "output_tokens")


APIS: dict[Api, Chat | Responses] = {"chat": Chat(), "responses": Responses()}


def message(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def our_turn(item: Json) -> Turn | None:
    """An item of either API as text, unless it only repeats what the model said."""
    if item.get("type") == "function_call_output":
        return Turn("tool", item["output"])
    return Turn(item["role"], item["content"]) if item.get("role") in ("system", "user", "tool") else None


def _spoilt(choice: Json) -> bool:
    """The model ran out of tokens or botched a call. The choice may then lack a message, or be called an error."""
    reasons = f"{choice.get('finish_reason')} {choice.get('native_finish_reason')}".lower()
    return choice.get("finish_reason") == "length" or "malformed_function_call" in reasons


def _without_blanks(**given: Any) -> Json:
    return {name: value for name, value in given.items() if value not in (None, [], {})}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text") or part.get("refusal")) for part in content)
    return content if isinstance(content, str) else ""


def _calls(asked: list[tuple[Any, Json]], turn: int, broken: bool) -> list[Call]:
    calls: dict[str, Call] = {}
    for own_id, function in asked:
        text = function.get("arguments") or ("" if broken else "{}")
        text = text if isinstance(text, str) else orjson.dumps(text).decode()
        try:
            arguments = orjson.loads(text)
        except orjson.JSONDecodeError:
            arguments = None
        call_id = own_id if own_id and own_id not in calls else f"call_{turn}_{len(calls)}"
        name = str(function.get("name"))
        calls[call_id] = Call(call_id, name, text, arguments if isinstance(arguments, dict) else None)
    return list(calls.values())


def _tokens(reply: Json, input_name: str, output_name: str) -> Tokens:
    usage = reply.get("usage") or {}
    cached = (usage.get(f"{input_name}_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    counts = (usage.get(input_name), usage.get(output_name), usage.get("total_tokens"), cached)
    sent, received, total, cached = (int(n) if isinstance(n, int | float) and n >= 0 else None for n in counts)
    # No request is empty, so a count of 0 stands for "not counted".
    if not sent:
        return Tokens(None, None, 0)
    # Some providers count reasoning, which they bill as output, only in the total.
    return Tokens(sent, max(total - sent, received or 0) if total else received, min(cached or 0, sent))
