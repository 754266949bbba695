"""`streamer label`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from streamer.cli.console import complain, say
from streamer.errors import SettingsError, UnknownCompany
from streamer.formats import PostFile, Problems
from streamer.model import Router
from streamer.service import Service
from streamer.service.labels import read_labels
from streamer.store import Store
from streamer.text import counted


def label(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    state: Path,
    company: str | None = None,
    text_column: str | None = None,
) -> int:
    """Teach labels. Each also overrules its own post's verdict. A running daemon learns them within a second.

    Example: streamer label checked.xlsx --state state

    Args:
        file: Posts or a spreadsheet with a `label`, or - for standard input. Rows with none are passed over.
        state: The state folder.
        company: The company that the labels are for, where the file does not say.
        text_column: The column that holds the text, where that is unclear.
    """
    problems = Problems(complain)
    with Store(state) as store:
        router = (service := Service(store)).router()
        source = PostFile(file, text_column=text_column, company=known_company(company, router))
        new = service.label(labels := read_labels(source, router, problems))
    say(f"Stored {counted(new, 'new label')}; {len(labels) - new:,} changed nothing.")
    if problems.count:
        say(problems.summary)
    return 1 if problems.count else 0


def known_company(name: str | None, router: Router) -> str | None:
    try:
        return router.resolve(name) if name else None
    except UnknownCompany as error:
        raise SettingsError(f"--company: {error}") from error
