"""From Wikipedia: the company's article, similar companies, and the name's other senses."""

import re

from streamer.profiles.entities import Entity
from streamer.profiles.mediawiki import Article, MediaWiki
from streamer.profiles.phrases import bare_names, in_turn, letters, name_stems, stems, topic_stems, unqualified
from streamer.profiles.ranking import Uses, distinctive
from streamer.text import NameFinder, plain, short_name
from streamer.types import Company

_BODY = re.compile(
    r"\b(company|corporation|conglomerate|manufacturer|maker|brand|firm|business|subsidiary|retailer|chain|operator"
    r"|bank|airline|publisher|developer|label|university|college|organi[sz]ation|band)\b",
    re.IGNORECASE,
)
_NO_SENSE = re.compile(r"^lists? of|disambiguation|same term|name list|given name|surname|family name", re.IGNORECASE)
_FROM_THE_INTRODUCTION, _SIMILAR, _NAMES = 10, 6, 2


async def article_phrases(wikipedia: MediaWiki, title: str, uses: Uses) -> list[str]:
    """The introduction's most telling words, and the organisations whose articles are most like this one."""
    own = await wikipedia.articles(titles=title, prop="extracts", explaintext=1, exintro=1)
    sentences = [sentence for article in own for sentence in re.split(r"(?<=[.;])\s", article.extract[:10_000])]
    words = distinctive([dict.fromkeys(sentences, False)], uses)[:_FROM_THE_INTRODUCTION]
    alike = await wikipedia.articles(
        whole=False, generator="search", gsrsearch=f"morelike:{title}", gsrlimit=20, prop="description"
    )
    similar = [short_name(each.title) for each in alike if _BODY.search(each.description)][:_SIMILAR]
    return list(in_turn([words, similar]))


async def disambiguation(wikipedia: MediaWiki, company: Company) -> list[Article]:
    """The articles that the disambiguation pages link to, and that bear the name."""
    names = bare_names(company)[:_NAMES]
    spellings = (spelling for name in names for spelling in (name, name.title()) if "|" not in name)
    titles = dict.fromkeys(title for each in spellings for title in (f"{each} (disambiguation)", each))
    if not titles:
        return []
    pages = await wikipedia.articles(titles="|".join(titles), prop="pageprops", ppprop="disambiguation")
    if not (lists := [page.title for page in pages if "disambiguation" in page.pageprops]):
        return []
    linked = await wikipedia.articles(
        titles="|".join(lists), generator="links", gplnamespace=0, gpllimit="max", prop="description"
    )
    finder = NameFinder({company.id: names})
    return [
        each
        for each in linked
        if finder.first(plain(each.title)) and not _NO_SENSE.search(f"{each.title} {each.description}")
    ]


def other_senses(articles: list[Article], company: Company, entity: Entity | None, uses: Uses) -> list[str]:
    """The titles and descriptions of the articles that are about neither the company nor anything of the company's."""
    topic = topic_stems(company) | stems([entity.description] if entity else []) - name_stems(company)
    others = [each for each in articles if not _is_own(each, company, entity, topic)]
    # The page ranks nothing. But a title that is just the name marks the main sense, and short titles are near it.
    others.sort(key=lambda each: ("(" in each.title or "," in each.title, len(each.title.split()), each.title))
    titles = [unqualified(each.title).replace(",", "") for each in others]
    main = [each.description for each in others[:1] if len(others[0].title) <= max(map(len, bare_names(company)))]
    glosses = [{each.description: False, each.title.partition("(")[2]: False} for each in others]
    words = [*distinctive([dict.fromkeys(main, False)], uses), *distinctive(glosses, uses)]
    return [phrase for phrase in in_turn([titles, words]) if topic.isdisjoint(stems([phrase]))]


def _is_own(article: Article, company: Company, entity: Entity | None, topic: set[str]) -> bool:
    if not topic.isdisjoint(stems([article.title, article.description])):
        return True
    if entity and entity.article:
        # Such as "Apple Watch: line of smartwatches by Apple".
        names = "|".join(re.escape(short_name(name)) for name in (*bare_names(company), entity.article))
        return article.title == entity.article or bool(re.search(rf"\b(by|of|from) ({names})\b", article.description))
    # With no article known to be the company's, any organisation of that name might be it.
    return letters(article.title) == letters(company.name) and bool(
        _BODY.search(f"{article.title} {article.description}")
    )
