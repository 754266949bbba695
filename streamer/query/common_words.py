"""Words that turn up in posts on any subject. Excluding one would lose mentions, however safe it has looked so far."""

from streamer.text import STOP_WORDS

_EVERYDAY = """
    able actually ago ain already always amazing another anyway aren around ask asked available away awesome back bad
    best better big bit bought break bring buy call called came care change check close come comes coming cool couldn
    damn day days deal didn different doesn don done early easy else end enjoy enough everyone everything fact family
    far fast favorite favourite feel feeling feels finally find fine first follow found free friday friend friends full
    fun funny give glad goes going gone gonna good gotta great guess guy guys haha half happy hard hasn hate haven hear
    heard hello help hey high hit home hope hot hour hours house idea info isn job keep kind know last late later latest
    least leave left less life like liked line little live long look looking looks lost lot lots love loved made make
    makes making man many may maybe mean meet minutes miss monday money month morning much name near need needs never
    new news next nice night nothing number okay old omg one ones open part people person photo pic place play please
    point post pretty put quite read ready real right run said saturday saw say says second see seen set shit
    shouldn show since small soon sorry start started stay still stop story stuff sunday super sure take takes taking
    talk tell thank thanks thing things think thinking thought three thursday time times today together told tomorrow
    tonight took top true try trying tuesday turn tweet two update use used using video wait waiting wanna want wanted
    wants wasn watch watching way wednesday week weekend well went weren whole win wish without won work working world
    wouldn wow wrong yeah year years yes yesterday
    ahora ano anos bien bueno cada dia dias gracias gran hace hacer hasta hoy mejor mucho nada nueva nuevo otra otro
    puede siempre sobre solo tiempo ver vez vida
"""
_COMMON = STOP_WORDS | frozenset(_EVERYDAY.split())


def is_common(word: str) -> bool:
    """Two letters are often what a search leaves of a contraction, such as the "ll" of "we'll"."""
    return word in _COMMON or (len(word) < 3 and word.isascii()) or word.isdigit()
