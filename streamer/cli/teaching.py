"""The options that name a teacher, and what a command says of it afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
from cyclopts import Parameter

from streamer.errors import SettingsError, naming_field
from streamer.teacher import Consultant, Teacher
from streamer.teacher.consultant import Skip
from streamer.text import counted

_SKIPPED: dict[Skip, str] = {
    "cap": "because --teacher-max-calls was reached",
    "down": "while it was left alone after a fault, or at a stop",
}


@Parameter(name="*", group="Teacher")
@dataclass(frozen=True)
class TeacherOptions:
    """
    Args:
        teacher: Ask a language model about the posts that are in doubt. Give its address, as in http://localhost:11434/v1.
        teacher_model: The name of that model.
        teacher_token_env: The environment variable that holds its API key, if it needs one.
        teacher_max_calls: The most requests to make.
        teacher_share: About the largest share of posts to ask about.
        teacher_timeout: Seconds to wait for an answer.
    """

    teacher: Annotated[str | None, Parameter(metavar="BASE_URL")] = None
    teacher_model: str | None = None
    teacher_token_env: str | None = None
    teacher_max_calls: int = 10_000
    teacher_share: float = 0.15
    teacher_timeout: float = 10

    def consultant(self) -> Consultant | None:
        if self == TeacherOptions():
            return None
        if not (self.teacher and self.teacher_model):
            raise SettingsError("a teacher needs both --teacher BASE_URL and --teacher-model NAME")
        fields = dict(zip(Teacher.__struct_fields__, vars(self).values(), strict=True))
        try:
            return Consultant(msgspec.convert(fields, Teacher))
        except msgspec.ValidationError as error:
            raise SettingsError(f"the teacher's options: {naming_field(error)}") from error


NO_TEACHER = TeacherOptions()


def teacher_summary(teacher: Consultant) -> Iterator[str]:
    usage = teacher.usage
    calls, answers = usage.calls.total(), usage.calls["answered"]
    said = f"Teacher: {counted(calls, 'call')} for {counted(usage.posts, 'post')} ({calls / max(1, usage.posts):.0%})"
    agreed = f"; it agreed with streamer's own verdict on {usage.agreed / answers:.0%}" if answers else ""
    yield f"{said}, {counted(usage.tokens, 'token')}{agreed}."
    if calls > answers:
        yield f"The teacher failed on {counted(calls - answers, 'call')}, where streamer judged alone: {usage.fault}."
    for reason, why in _SKIPPED.items():
        if skipped := usage.skipped[reason]:
            yield f"It was not asked about {counted(skipped, 'doubtful post')} {why}."
    if teacher.checks.failed:
        yield (
            f"The teacher is not trusted: it passed only {teacher.checks.agreement:.0%} of its checks, which is no "
            "better than streamer alone. Its answers were set aside once that showed. Try a larger model."
        )
