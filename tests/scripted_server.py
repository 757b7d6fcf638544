"""A real OpenAI-compatible server on loopback, whose model is a script. It speaks Chat Completions and Responses.

    with ScriptedServer(saves(PREDICT)) as server:
        agent = ProgramAgent(server.model())        # or: --model scripted --base-url {server.url}

A script takes a `Request` and returns text, a `Say`, or a `Raw` HTTP reply.
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jockey_env.agents.settings import Model

_CHANCES = """
def chances(sdk, context):
    runners = sdk.call("card", race_id=context["race_id"])["runners"]
    weights = {each["number"]: (1 + (each["facts"]["earned_prize"] or 0)) ** POWER for each in runners}
    return {number: weight / sum(weights.values()) for number, weight in weights.items()}

def predict(sdk, context):
    return {"probabilities": chances(sdk, context)}

def acquire(sdk, context):
    return {"chances": chances(sdk, context)}
"""


def by_prize(power):
    """A program for both workflows. In the toy races prize money tells the truth, so 1 is best and -1 is bad."""
    return _CHANCES.replace("POWER", str(power))


PREDICT = by_prize(1)


@dataclass
class Say:
    """A model's turn. A call is a tool's name and its arguments, as a dict or as raw text."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    cut_off: bool = False
    usage: tuple | None = (1000, 100)


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    api: str
    body: dict
    headers: dict

    @property
    def items(self):
        return self.body["messages" if self.api == "chat" else "input"]

    @property
    def task(self):
        return self.items[1]["content"]

    @property
    def phase(self):
        if "tools" not in self.body:
            return "forecast"
        return "exploration" if self.task.startswith("# Exploration") else "reflection"

    @property
    def results(self):
        """The tools' replies so far."""
        answers = [each for each in self.items if each.get("role") == "tool" or "output" in each]
        return [json.loads(each.get("output") or each["content"]) for each in answers]

    @property
    def evidence(self):
        return json.loads(self.task.partition("Evidence:\n")[2])


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


def save(source, **files):
    return call("save_strategy", files={"strategy.py": source, **files})


def error(status, message, code=None, **headers):
    return Raw(status, {"error": {"message": message, "type": "error", "code": code}}, headers)


def saves(first=PREDICT, revised=None):
    """Saves one program in exploration and, if given, another in reflection. As a forecaster it trusts `chances`."""

    def script(request):
        if request.phase == "forecast":
            return f"My answer:\n```json\n{json.dumps({'probabilities': request.evidence['chances']})}\n```"
        source = first if request.phase == "exploration" else revised
        return save(source) if source and not request.results else "Done."

    return script


def in_turn(*replies, then=lambda request: "Done."):
    """Gives these replies, one a request, and leaves later requests to the script `then`."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if waiting else then(request)


class ScriptedServer:
    def __init__(self, script):
        self.script, self.requests = script, []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.scripted = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def model(self, **settings):
        return Model.of("scripted", **{"base_url": self.url, "backoff_seconds": 0, "retries": 2} | settings)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        api = {"/v1/chat/completions": "chat", "/v1/responses": "responses"}.get(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(api, body, {name.lower(): value for name, value in self.headers.items()})
        self.server.scripted.requests.append(request)
        reply = (_objection(request) or self.server.scripted.script(request)) if api else error(404, "no such path")
        if not isinstance(reply, Raw):
            said = Say(reply) if isinstance(reply, str) else reply
            reply = Raw(200, (_chat if api == "chat" else _responses)(said, len(request.items)))
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        # A client that has timed out is gone.
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _objection(request):
    """What strict providers refuse: a call without its result or the reverse, and arguments that are not JSON."""
    calls = [(each["id"], each["function"]) for item in request.items for each in item.get("tool_calls", ())]
    calls += [(item["call_id"], item) for item in request.items if item.get("type") == "function_call"]
    answered = [item["tool_call_id"] for item in request.items if item.get("role") == "tool"]
    answered += [item["call_id"] for item in request.items if item.get("type") == "function_call_output"]
    if [call_id for call_id, _ in calls] != answered:
        return error(400, "each tool call must have its result")
    try:
        for _, function in calls:
            json.loads(function["arguments"])
    except ValueError:
        return error(400, "a tool call's arguments are not JSON")
    return None


def _functions(said, turn):
    for place, (name, given) in enumerate(said.calls):
        yield f"c{turn}-{place}", {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}


def _chat(said, turn):
    message = {"role": "assistant", "content": said.text or None}
    if said.reasoning:
        message["reasoning_content"] = said.reasoning
    if said.calls:
        message["tool_calls"] = [{"id": own, "type": "function", "function": f} for own, f in _functions(said, turn)]
    reason = "length" if said.cut_off else "tool_calls" if said.calls else "stop"
    usage = said.usage and dict(zip(("prompt_tokens", "completion_tokens"), said.usage, strict=True))
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}


def _responses(said, turn):
    output = []
    if said.reasoning:
        summary = [{"type": "summary_text", "text": said.reasoning}]
        output.append({"type": "reasoning", "id": f"rs{turn}", "summary": summary, "encrypted_content": "sealed"})
    if said.text:
        output.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]})
    output += [{"type": "function_call", "call_id": own, **function} for own, function in _functions(said, turn)]
    usage = said.usage and dict(zip(("input_tokens", "output_tokens"), said.usage, strict=True))
    return {"status": "incomplete" if said.cut_off else "completed", "output": output, "error": None, "usage": usage}
