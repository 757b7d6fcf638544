"""One exploration or reflection: a new conversation at the desk, within the phase's model calls."""

from jockey_env.agents import prompts, spending
from jockey_env.agents.apis import Call, Said
from jockey_env.agents.conversation import Conversation, TooLong
from jockey_env.agents.settings import Model
from jockey_env.agents.spending import OnProgress
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.program import NOTES, Program
from jockey_env.protocol.tools import Reply

_MOST_REMINDERS = 2


class Phase:
    """All of its state is in attributes, so that after an outage `run` goes on from where it stopped."""

    def __init__(self, desk: Desk, model: Model) -> None:
        self._desk, self._model = desk, model
        self.journal, self._prompt = desk.journal(), prompts.build_prompt(desk)
        self._conversation = Conversation(
            model, self.journal, self._prompt.system, self._prompt.user, self._prompt.tools
        )
        self._calls_left, self._held = prompts.model_calls(desk.limits, self.journal.next.day)
        self._unanswered: list[Call] = []
        self._reminders = 0
        self._fault = ""
        """What validation found in the program last offered."""
        self._saved, self._offered = Program.of(desk.files()), False

    def run(self, on_progress: OnProgress | None) -> None:
        self._report(on_progress)
        self._work(on_progress)
        if self._fault and self._held:
            self._calls_left, self._held, self._reminders = self._held, 0, 0
            self._conversation.tell(prompts.remark("repair", fault=self._fault, calls=self._calls_left))
            self._work(on_progress)

    def _work(self, on_progress: OnProgress | None) -> None:
        self._answer_calls()
        while self._calls_left:
            said = self._ask()
            self._calls_left -= 1
            self._unanswered = list(said.calls)
            if not said.calls:
                self._remind_or_stop(said)
            self._answer_calls()
            self._report(on_progress)

    def _report(self, on_progress: OnProgress | None) -> None:
        spending.report(self.journal.record, self.journal.next, self._model, on_progress)

    def _ask(self) -> Said:
        while True:
            try:
                return self._conversation.ask()
            except TooLong:
                self._conversation.shorten(prompts.shortened(self._prompt, self._desk, self._fault))

    def _remind_or_stop(self, said: Said) -> None:
        """A turn without a call ends the work, unless the model seems to have meant otherwise."""
        if said.broken or not said.text.strip():
            reason = "broken"
        elif Program.of(self._desk.files()) != self._saved:
            reason = "unsaved"
        elif not self._offered and (self._desk.call("status")["program"] is None or prompts.has_program(said.text)):
            reason = "prose"
        else:
            reason = ""
        if reason and self._calls_left and self._reminders < _MOST_REMINDERS:
            self._reminders += 1
            self._conversation.tell(prompts.remark(reason, calls=self._calls_left))
        else:
            self._calls_left = 0

    def _answer_calls(self) -> None:
        while self._unanswered:
            reply = self._serve(self._unanswered[0]) | {"_turns_left": self._calls_left}
            self._conversation.answer(self._unanswered.pop(0), prompts.shown(reply, self._model.reply_characters))
            self._reminders = 0

    def _serve(self, call: Call) -> Reply:
        if call.arguments is None:
            # The desk refuses it, and bills it as it does any malformed request.
            refusal = self._desk.call(call.name, **{"not a JSON object": None})
            return refusal | {"error": prompts.remark("malformed")}
        reply = self._desk.call(call.name, **call.arguments)
        if call.name == "save_strategy" and "accepted" in reply:
            program = Program.of(self._desk.files())
            notes_only = set(call.arguments.get("files", ())) == {NOTES} and call.arguments.get("mode") != "uniform"
            if not (notes_only and reply["accepted"] and program == self._saved):
                self._fault = reply["message"] if reply["findings"] or not reply["accepted"] else ""
                self._saved, self._offered = program, True
        return reply
