"""Which companies a post goes to."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import UnclearCompany, UnknownCompany
from streamer.model.classifier import Statistics
from streamer.text import NameFinder, host_of, language_of, targets_of
from streamer.types import Company, Post


class Watchlist(Struct, frozen=True):
    current: Sequence[Company]
    former: Sequence[Company] = ()
    """Those that have left. Their posts must still expire, and be deleted."""
    statistics: dict[str, Statistics] = {}
    """The last that are known."""


class Router:
    def __init__(self, companies: Iterable[Company]) -> None:
        self.companies = {company.id: company for company in companies}
        self._finder = NameFinder({id_: each.aliases for id_, each in self.companies.items() if not each.paused})
        self._ids = {id_.lower(): id_ for id_ in self.companies}
        for company in self.companies.values():
            for name in (company.name, *company.aliases):
                self._ids.setdefault(name.strip().lower(), company.id)

    def route(self, post: Post) -> list[str]:
        """The company that the post names, or else every company that it mentions in a language that is wanted.

        A company's own posts seldom say its name, so the author and the hosts of links are searched too.
        """
        if post.company:
            return [id_ for id_ in [self.resolve(post.company)] if not self.companies[id_].paused]
        said = " | ".join([post.said, post.author or "", *map(host_of, targets_of(post.links))])
        mentioned = self._finder.owners(self._finder.plain(said), language := language_of(post.lang))
        return [id_ for id_ in mentioned if self._wants(self.companies[id_], language)]

    def paused_for(self, post: Post) -> list[str]:
        """The companies that the post would go to if they were not paused."""
        if post.company:
            return [id_ for id_ in [self.resolve(post.company)] if self.companies[id_].paused]
        return self._paused.route(post)

    @cached_property
    def _paused(self) -> "Router":
        return Router(replace(each, paused=False) for each in self.companies.values() if each.paused)

    def only(self, post: Post) -> str:
        """The one company that a label on this post can be about."""
        if (
            len(companies := [self.resolve(post.company)] if post.company else self.route(post) or list(self.companies))
            > 1
        ):
            raise UnclearCompany(companies)
        return companies[0]

    def resolve(self, name: str) -> str:
        """The id of the company that has this id, name or alias, in any case."""
        if name in self.companies:
            return name
        if id_ := self._ids.get(name.strip().lower()):
            return id_
        raise UnknownCompany(name, self.companies)

    @staticmethod
    def _wants(company: Company, language: str | None) -> bool:
        return not company.languages or language is None or language in map(language_of, company.languages)
