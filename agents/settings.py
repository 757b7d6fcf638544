"""Which model to ask, where, and at what price."""

import os
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import pydantic
from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt

from jockey_env.errors import InputError, explain

Api = Literal["chat", "responses"]
OPENAI_URL = "https://api.openai.com/v1"
_NOT_EXTRA = {"model", "messages", "input", "tools", "stream", "api_key"}
_CONFIG = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Prices(BaseModel):
    """Dollars for a million tokens."""

    model_config = _CONFIG

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None

    def dollars(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        """The cached tokens are among the input tokens."""
        saved = 0 if self.cached_input is None else (self.input - self.cached_input) * cached_tokens
        return (self.input * input_tokens - saved + self.output * output_tokens) / 1e6


class Model(BaseModel):
    """A model at an OpenAI-compatible server. It holds the name of the key's variable, never the key."""

    model_config = _CONFIG

    model: str = Field(min_length=1)
    base_url: str | None = None
    """Default: `OPENAI_BASE_URL`, or else OpenAI's own."""
    api: Api | None = None
    """Default: `responses` at OpenAI, and `chat` elsewhere."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """Default: `OPENAI_API_KEY` at OpenAI, and no key elsewhere."""
    reasoning_effort: str | None = None
    max_output_tokens: PositiveInt | None = None
    extra: dict[str, JsonValue] = {}
    """More parameters for the body of each request."""
    prices: Prices | None = None
    max_dollars: PositiveFloat | None = None
    """For a whole trajectory. Reaching it stops the run, which can go on under a higher cap."""
    concurrency: PositiveInt = 8
    """How many races are forecast at once."""
    reply_characters: int = Field(default=40_000, ge=500)
    """The most of one tool reply that the model is shown."""
    timeout_seconds: PositiveFloat = 900
    retries: int = Field(default=6, ge=0, le=1000)
    backoff_seconds: NonNegativeFloat = 1
    """The first wait before a retry. It doubles each time, up to a minute."""

    @classmethod
    def of(cls, model: "Self | str", **settings: Any) -> Self:
        """From a name, or from another `Model` with some settings changed. Bad ones raise `InputError`."""
        given = model.model_dump(include=set(cls.model_fields)) if isinstance(model, Model) else {"model": model}
        try:
            return cls.model_validate(given | settings)
        except pydantic.ValidationError as error:
            raise InputError(f"bad model settings: {explain(error)}") from None

    @property
    def url(self) -> str:
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL

    @property
    def at_openai(self) -> bool:
        parts = urlsplit(self.url)
        return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")

    @property
    def chosen_api(self) -> Api:
        return self.api or ("responses" if self.at_openai else "chat")

    def key(self) -> str | None:
        """The key from the environment, or None where none is to be sent."""
        if not (name := self.api_key_env or ("OPENAI_API_KEY" if self.at_openai else None)):
            return None
        # A name in mixed case may be a key that was pasted in its place.
        shown = name if name.isupper() else "that api_key_env names"
        if not (key := os.environ.get(name, "").strip()):
            raise InputError(f"{self.model} needs a key: set the environment variable {shown}")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"the environment variable {shown} holds characters that no key has")
        return key

    def check_key(self) -> None:
        """Raise `InputError` if a key is needed and the environment lacks it."""
        self.key()

    @pydantic.field_validator("base_url")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("give a URL such as http://127.0.0.1:8000/v1")
            if "@" in parts.netloc or parts.query:
                raise ValueError("it may hold no password or query: name the key's variable in api_key_env")
        return url

    @pydantic.field_validator("extra")
    @classmethod
    def _leaves_the_conversation_alone(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_NOT_EXTRA & set(extra)):
            raise ValueError(f"it may not set {', '.join(taken)}")
        return extra
