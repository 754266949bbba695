"""The one way from a journal to a model. Learned state is a cache, which can be rebuilt from posts and labels."""

import traceback

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.model.classifier import LABELS_AT_ONCE, Classifier, Recipe
from streamer.model.entry import Entry, advice_in
from streamer.model.estimate import RECENT_VERDICTS, Record
from streamer.model.events import Steps
from streamer.model.journal import Journal
from streamer.model.memory import Memory
from streamer.model.parts import is_sound, memory_from, packed, unpacked
from streamer.model.state import SAVED_EVERY, CompanyState
from streamer.model.trust import Tally
from streamer.types import Company

_RELEARNED, _VERIFIED_AGAIN = 400, 128
"""Posts that a rebuilt model learns from. Fewer where the networks must read them, so that an edit is quick."""
_ANSWERS_RELEARNED = 1000


class Saved(Struct, frozen=True):
    """What a journal has for a model to start from."""

    horizon: float
    latest: list[Entry]
    parts: dict[str, bytes] = {}
    """Empty if they are damaged, or came from another method, model or profile."""
    labelled: list[Entry] = []
    advised: list[Entry] = []
    tally: Tally = Tally()
    damaged: bool = False


def read_saved(journal: Journal, company: Company, recipe: Recipe) -> Saved:
    parts = journal.memory(company.id)
    if (fitting := parts.get("basis") == packed(recipe.basis(company))) and all(
        is_sound(parts.get(name)) for name in Memory.__struct_fields__
    ):
        followed = unpacked(parts["record"], Record).posts
        return Saved(journal.horizon, journal.latest(company.id, SAVED_EVERY, followed), parts)
    latest = journal.latest(company.id, RECENT_VERDICTS)
    tally = unpacked(parts["tally"], Tally) if is_sound(parts.get("tally")) else Tally()
    advised = journal.advised(company.id, _ANSWERS_RELEARNED) if tally.teacher else []
    return Saved(journal.horizon, latest, {}, journal.labelled(company.id), advised, tally, fitting)


def load(saved: Saved, company: Company, recipe: Recipe) -> Steps[tuple[CompanyState, list[str]]]:
    """Also gives the traceback of any fault."""
    recipe.warm_up()
    memory = memory_from(saved.parts) if saved.parts else None
    newest = saved.latest[-1].arrived if saved.latest else 0
    state = CompanyState(classifier := Classifier(company, recipe, memory), memory, saved.horizon, newest)
    try:
        if memory:
            _follow(classifier, [each for each in saved.latest if each.number > memory.record.posts])
        else:
            yield from _rebuild(classifier, saved)
    except StreamerError:
        raise
    except Exception:  # one stored post must not stop every company, at every start
        return state, [traceback.format_exc()]
    return state, []


def _rebuild(classifier: Classifier, saved: Saved) -> Steps[None]:
    company, classifier.memory = classifier.company.id, replace(classifier.memory, tally=saved.tally)
    labels = [each.label for each in saved.labelled if each.label and not each.untaught]
    current = (each for each in saved.advised if each.advice and each.advice.teacher == saved.tally.teacher)
    answers = [answer for each in current if (answer := each.as_taught(company))]
    for learn, some in ((classifier.advise, answers), (classifier.teach, labels)):
        for start in range(0, len(some), LABELS_AT_ONCE):
            learn(some[start : start + LABELS_AT_ONCE])
            yield "pause"
    verdicts = [verdict for each in saved.latest if (verdict := each.verdict(company))]
    _follow(classifier, saved.latest[-(_VERIFIED_AGAIN if classifier.recipe.verifier else _RELEARNED) :])
    classifier.turn()
    posts = max([each.number for each in saved.latest], default=0)
    record = replace(Record().judged(verdicts), checks=classifier.memory.record.checks, posts=posts)
    classifier.memory = replace(classifier.memory, record=record)


def _follow(classifier: Classifier, entries: list[Entry]) -> None:
    classifier.follow([each.post for each in entries if each.post], advice_in(entries))
