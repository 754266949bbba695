"""Finding a post's entry. This is how a label finds its post, and how a post is known not to be new."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from streamer.identity import is_from_content, is_same, wording
from streamer.model.entry import Entry
from streamer.types import Label, Post

MOST_ALIKE = 200
"""Of the posts that share a text, the latest so many can be found without their key."""


class Lookup(Struct, frozen=True):
    """What to fetch from a journal: the entries with these keys or wordings, and those that quote these keys."""

    keys: set[str] = set()
    wordings: set[str] = set()
    quoted: set[str] = set()

    @classmethod
    def of(cls, posts: Iterable[Post]) -> "Lookup":
        lookup = cls()
        for post in posts:
            lookup.add(post)
        return lookup

    def add(self, post: Post) -> None:
        self.keys.add(post.key)
        self.wordings.add(wording(post))


class Index:
    """Some of a company's entries, oldest first."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries: dict[str, Entry] = {}
        self._keys: dict[str, str] = {}
        self._alike = defaultdict[str, list[str]](list)
        for entry in entries:
            self.put(entry)

    def put(self, entry: Entry) -> Entry:
        if entry.post and entry.key not in self.entries:
            self._alike[wording(entry.post)].append(entry.key)
        self.entries[entry.key], self._keys[entry.key] = entry, entry.key
        for alias in entry.aliases:
            self._keys[alias] = entry.key
        return entry

    def get(self, key: str) -> Entry | None:
        entry = self.entries[self._keys[key]] if key in self._keys else None
        return None if not entry or entry.is_empty else entry

    def of_post(self, post: Post) -> Entry | None:
        """None if the post is new. An entry that a label has made need not have all of the post's fields."""
        if found := self.get(post.key):
            return found
        for entry, stored in self._like(post):
            if is_same(post, stored, loosely=not entry.arrived):
                return entry
        return None

    def of_label(self, post: Post) -> list[Entry]:
        """The one with its key, or else all that it could be."""
        if (found := self.get(post.key)) or not post.text:
            return [found] if found else []
        return [entry for entry, stored in self._like(post) if is_same(post, stored, loosely=True)]

    def label_for(self, post: Post) -> Label | None:
        """For a new post: a label that was given beforehand, names no post by its key, and fits this one too."""
        for entry, _ in self._like(post):
            label = entry.label if entry.origin == "given" else None
            if label and is_from_content(label.post) and is_same(post, label.post, loosely=True):
                return label
        return None

    def _like(self, post: Post) -> list[tuple[Entry, Post]]:
        if not (keys := self._alike.get(wording(post))):
            return []
        entries = map(self.entries.__getitem__, keys[-MOST_ALIKE:])
        return [(entry, entry.post) for entry in entries if entry.post and not entry.is_empty]
