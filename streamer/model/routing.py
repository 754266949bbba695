"""Which companies a post goes to."""

from collections.abc import Iterable

from streamer.errors import InputError, likely_fix
from streamer.messages import Company, Post
from streamer.text import NameFinder, host_of, language_of, plain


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
        mentioned = self._finder.owners(plain(" | ".join([post.text, post.author or "", *map(host_of, post.links)])))
        language = language_of(post.lang)
        return [id_ for id_ in mentioned if self._wants(self.companies[id_], language)]

    def only(self, post: Post) -> str:
        """The one company that a label on this post can be about."""
        if (
            len(companies := [self.resolve(post.company)] if post.company else self.route(post) or list(self.companies))
            > 1
        ):
            raise InputError(f"the label could be for {' or '.join(companies[:3])}; say which in `company`")
        return companies[0]

    def resolve(self, name: str) -> str:
        """The id of the company that has this id, name or alias, in any case."""
        if name in self.companies:
            return name
        if id_ := self._ids.get(name.strip().lower()):
            return id_
        raise InputError(f'there is no company "{name[:80]}": {likely_fix(name[:80], self.companies)}')

    @staticmethod
    def _wants(company: Company, language: str | None) -> bool:
        return not company.languages or language is None or language in map(language_of, company.languages)
