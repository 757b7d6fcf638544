"""The second half of the Adaptive workflow: a model forecasts one race from its evidence."""

import contextlib
import copy
import json
import re
from typing import Any, Self

from jockey_env.agents import prompts, spending
from jockey_env.agents.conversation import Conversation, too_small
from jockey_env.agents.settings import Model
from jockey_env.agents.spending import OnProgress
from jockey_env.protocol.answers import BadForecast
from jockey_env.protocol.raceday import RaceContext

_USUAL_OUTPUT_TOKENS = 2000
# Whole numbers are read as floats, which cannot overflow when they are checked.
_decoder = json.JSONDecoder(parse_int=float)


class LLMForecaster:
    """Each race gets a new conversation of one call, with the evidence, the runner numbers and nothing else.

    Evidence that gets here has kept to the limits that its author was told. If the server cannot hold it, that is an
    `OutageError`, and not a bad forecast.
    """

    def __init__(self, model: Model | str, *, on_progress: OnProgress | None = None, **settings: Any) -> None:
        self.model, self.on_progress = Model.of(model, **settings), on_progress
        self.concurrency = self.model.concurrency

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Gymnasium copies an env's arguments for its spec, and a callback may hold a display that cannot be."""
        return copy.copy(self)

    def __call__(self, evidence: Any, context: RaceContext) -> dict[str, Any]:
        prompt, journal = prompts.forecast_prompt(evidence, context["runner_numbers"]), context.journal
        while True:
            on_record = journal.record.recorded(journal.next)
            conversation = Conversation(self.model, journal, prompt.system, prompt.user)
            said = conversation.ask()
            spending.report(journal.record, journal.next, self.model, self.on_progress)
            if (forecast := forecast_in(said.text)) is not None:
                return forecast
            if not (said.out_of_tokens and _had_no_room(conversation)):
                problem = "was cut off before it gave a" if said.broken else "gave no"
                raise BadForecast(f"the model {problem} JSON object with `ranking` or `probabilities`")
            # The reply was paid for, so it stays on record. A resumed run passes over it, and asks again.
            if not on_record:
                written = conversation.written_tokens
                raise too_small(f"the server of {self.model.model} cut its answer off after only {written} tokens")


def _had_no_room(conversation: Conversation) -> bool:
    """Whether the server ended the answer, and not its own length. Servers count roughly, so half its due will do."""
    written, due = conversation.written_tokens, conversation.allowed_tokens or _USUAL_OUTPUT_TOKENS
    return written is not None and written < due / 2


def forecast_in(text: str) -> dict[str, Any] | None:
    """The last forecast in a reply, which may stand among prose or in a code fence. A draft in thought is none."""
    answer = text.rpartition("</think>")[2].partition("<think>")[0]
    for opening in reversed(list(re.finditer(r'\{\s*"', answer))):
        with contextlib.suppress(ValueError, RecursionError):
            found = _decoder.raw_decode(answer, opening.start())[0]
            if "ranking" in found or "probabilities" in found:
                return found
    return None
