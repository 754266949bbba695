"""The [teacher] table."""

from typing import Annotated

from msgspec import Meta, Struct

from streamer.http import Seconds, check_url, secret


class Teacher(Struct, frozen=True, forbid_unknown_fields=True):
    """A language model behind OpenAI's chat completions API, which Ollama and llama.cpp also speak."""

    base_url: str
    model: str
    token_env: str | None = None
    max_calls: Annotated[int, Meta(ge=0)] = 10_000
    """In a day, or in one replay."""
    share: Annotated[float, Meta(gt=0, le=1)] = 0.15
    """Of a new company's posts, about the most that it is asked about. The share falls as the stream goes on."""
    timeout_seconds: Seconds = 10

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url, private=bool(self.token_env))
        if not self.model.strip():
            raise ValueError("`model` is empty")

    def token(self) -> str | None:
        return secret(self.token_env, "the teacher's API key") if self.token_env else None
