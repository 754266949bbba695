"""The one way from a journal to a model. Learned state is a cache, which can be rebuilt from posts and labels."""

import traceback

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.model.classifier import LABELS_AT_ONCE, Classifier, Recipe
from streamer.model.entry import Entry
from streamer.model.estimate import RECENT_VERDICTS, Record
from streamer.model.journal import Journal
from streamer.model.parts import are_sound, memory_from, packed
from streamer.model.state import SAVED_EVERY, CompanyState, Steps
from streamer.types import Company

_RELEARNED, _VERIFIED_AGAIN = 400, 128
"""Posts that a rebuilt model learns from. Fewer where the verifier must read them, so that an edit is quick."""


class Saved(Struct, frozen=True):
    """What a journal has for a model to start from."""

    horizon: float
    latest: list[Entry]
    parts: dict[str, bytes] = {}
    """Empty if they are damaged, or came from another method, model or profile."""
    labelled: list[Entry] = []
    damaged: bool = False


def read_saved(journal: Journal, company: Company, recipe: Recipe) -> Saved:
    parts = journal.memory(company.id)
    if (fitting := parts.get("basis") == packed(recipe.basis(company))) and are_sound(parts):
        return Saved(journal.horizon, journal.latest(company.id, SAVED_EVERY), parts)
    latest = journal.latest(company.id, RECENT_VERDICTS)
    return Saved(journal.horizon, latest, labelled=journal.labelled(company.id), damaged=fitting)


def load(saved: Saved, company: Company, recipe: Recipe) -> Steps[tuple[CompanyState, list[str]]]:
    """Also gives the traceback of any fault."""
    memory = memory_from(saved.parts) if saved.parts else None
    state = CompanyState(classifier := Classifier(company, recipe, memory), memory, saved.horizon)
    try:
        if memory:
            classifier.follow([each.post for each in saved.latest if each.post and each.number > memory.record.posts])
        else:
            yield from _rebuild(classifier, saved)
    except StreamerError:
        raise
    except Exception:  # one stored post must not stop every company, at every start
        return state, [traceback.format_exc()]
    return state, []


def _rebuild(classifier: Classifier, saved: Saved) -> Steps[None]:
    labels = [each.label for each in saved.labelled if each.label and not each.untaught]
    for start in range(0, len(labels), LABELS_AT_ONCE):
        classifier.teach(labels[start : start + LABELS_AT_ONCE])
        yield "pause"
    verdicts = [verdict for each in saved.latest if (verdict := each.verdict(classifier.company.id))]
    most = _VERIFIED_AGAIN if classifier.recipe.verifier else _RELEARNED
    classifier.follow([verdict.post for verdict in verdicts[-most:]])
    classifier.turn()
    posts = max([each.number for each in saved.latest], default=0)
    record = replace(Record().judged(verdicts), checks=classifier.memory.record.checks, posts=posts)
    classifier.memory = replace(classifier.memory, record=record)
