"""The errors that the package raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pydantic


class JockeyError(Exception):
    """An error whose message names its cause and is fit to show to a user."""


class InputError(JockeyError, ValueError):
    """A file, argument or action is wrong. Nothing has changed."""


class OutageError(JockeyError, RuntimeError):
    """Something outside the policy failed, such as a provider. Nothing is scored, and the step can be retried."""


def explain(error: "pydantic.ValidationError") -> str:
    """The first few problems of a failed validation, on one line."""
    problems = error.errors(include_url=False, include_input=False)[:5]
    return "; ".join(
        f"{'.'.join(str(part)[:60] for part in problem['loc'])}: {problem['msg']}".removeprefix(": ")
        for problem in problems
    )
