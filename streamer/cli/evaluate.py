"""`streamer evaluate`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter, validators
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

from streamer.cli.console import complain, console, printable, say
from streamer.cli.teaching import NO_TEACHER, TeacherOptions, teacher_summary
from streamer.errors import InputError, SettingsError
from streamer.evaluation import Case, Plan, Report, read_cases, run_cases, summarise
from streamer.evaluation.running import add_teacher
from streamer.evaluation.trials import FEWEST_SCORED
from streamer.formats import PostFile, Problems, read_companies

_Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
_IN_BRIEF = {"f1_related": "F1 yes", "f1_unrelated": "F1 no", "reliability": "R", "sensitivity": "S"}


def evaluate(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    companies: Path,
    json: bool = False,
    report: Path | None = None,
    labels: Path | None = None,
    stream: Path | None = None,
    sample_labels: _Count = 50,
    seeds: _Count = 3,
    method: Literal["semantic", "active"] = "semantic",
    encoder: Path | None = None,
    company: str | None = None,
    text_column: str | None = None,
    teaching: TeacherOptions = NO_TEACHER,
) -> int:
    """Score the paper's six classifiers and streamer's own methods on labelled posts.

    Example: streamer evaluate posts.jsonl --companies companies.toml --report report.html

    Args:
        file: Posts with a `label`, or - for standard input.
        companies: A TOML file, or a WePS-3 organisations table.
        json: Print every figure as JSON, instead of the tables.
        report: Also write an HTML page with plots, examples and each company's scores.
        labels: The posts' labels, if they are in another file, such as the WePS-3 gold standard.
        stream: Unlabelled posts to learn from, instead of those that are scored.
        sample_labels: How many of each company's labels the classifiers get. The rest are scored.
        seeds: How many times to draw those labels.
        method: With active, semantic is left out, which is faster and needs no download.
        encoder: A folder that holds the encoder, instead of downloading it.
        company: Send every post to this company, for an export that was already searched.
        text_column: The column that holds the text, where that is unclear.
    """
    if report:
        _check_writable(report, [file, companies, labels, stream])
    teacher = teaching.consultant()
    plan = Plan(sample_labels, seeds, method == "semantic", str(encoder) if encoder else None)
    post_file, problems = partial(PostFile, text_column=text_column, company=company), Problems(complain)
    posts = post_file(file)
    cases = read_cases(
        read_companies(companies),
        posts,
        problems,
        labels=post_file(labels) if labels else None,
        stream=post_file(stream) if stream else None,
    )
    if not (fitting := list(filter(plan.fits, cases))):
        raise InputError(f"{posts.name}: {_too_few(cases, plan)}")
    say(f"Evaluating {sum(len(case.posts) for case in fitting):,} posts.")
    with _progress(sum(case.size for case in fitting)) as advance:
        findings = run_cases(fitting, plan, advance)
    if teacher:
        say("Asking the teacher.")
        add_teacher(findings, fitting, plan, teacher)
        for line in teacher_summary(teacher):
            say(line)
    found = summarise(Path(posts.name).name, cases, findings, plan)
    if report:
        from streamer.evaluation.page import render

        report.write_text(render(found), "utf-8", "replace")
        say(f"Wrote {report}.")
    if json:
        sys.stdout.buffer.write(msgspec.json.encode(found) + b"\n")
    else:
        _show(found)
    if problems.count:
        say(f"Lines skipped: {problems.count:,}.")
    return 1 if problems.count else 0


def _check_writable(report: Path, inputs: list[Path | None]) -> None:
    """Now, and not after minutes of work."""
    if report.suffix.lower() not in (".html", ".htm") or report.is_dir():
        raise SettingsError(f"{report}: the report is a web page; give --report a file name that ends in .html")
    if not report.parent.is_dir():
        raise SettingsError(f"{report}: there is no folder {report.parent}; make it, or give --report another name")
    if not os.access(report if report.exists() else report.parent, os.W_OK):
        raise SettingsError(f"{report} cannot be written; check its permissions, or give --report another name")
    if report.exists() and any(path and path.exists() and report.samefile(path) for path in inputs):
        raise SettingsError(f"{report} is also an input, and would be overwritten; give --report another name")


def _too_few(cases: list[Case], plan: Plan) -> str:
    if not (most := max(len(case.labels) for case in cases)):
        return "no post has a label; set `label` to true or false, or name a file of labels with --labels"
    advice = f"give --sample-labels {min(most // 2, most - FEWEST_SCORED)}" if most > FEWEST_SCORED else "label more"
    return f"a company needs {plan.labels + FEWEST_SCORED} labelled posts, and none has more than {most}; {advice}"


@contextmanager
def _progress(total: int) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and a line for each tenth anywhere else."""
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as progress:
        task = progress.add_task("Evaluating", total=total)

        def advance(work: float) -> None:
            before = progress.tasks[0].percentage
            progress.advance(task, work)
            if not console.is_terminal and round(after := progress.tasks[0].percentage) // 10 > round(before) // 10:
                say(f"{after:.0f}% done")

        yield advance


def _show(report: Report) -> None:
    out = Console(markup=False, highlight=False, emoji=False)
    out.print(report.scope)
    out.print("F1 is for the related (yes) and unrelated (no) classes. R is reliability, and S sensitivity.")
    for title, rows in (("All names", report.overall), ("Ambiguous", report.ambiguous)):
        accuracy = "Accuracy" + " [95%]" * any(row["accuracy"].low is not None for row in rows.values())
        table = _table(title, accuracy, *_IN_BRIEF.values(), "Undec.", "Paper")
        for name, row in rows.items():
            undecided = f"{row['undecided'].mean:.0%}" if "undecided" in row and row["undecided"].mean else ""
            paper = str(report.paper.get(name, "")) if rows is report.overall else ""
            brief = [f"{row[measure].mean:.3f}" if measure in row else "" for measure in _IN_BRIEF]
            name = "p² + (1-p)²" if name == "random_expected" else name.replace("_", " ")
            table.add_row(name, str(row["accuracy"]), *brief, undecided, paper, end_section="²" in name)
        if rows is report.overall or 0 < sum(each.ambiguous for each in report.companies) < len(report.companies):
            out.print(table)
    names = [name for name in ("BP1", "BPR", "BPRA1", "active", "semantic", "teacher") if name in report.overall]
    table = _table("Accuracy by company", "Labelled", "Related", *names)
    for each in report.companies:
        accuracies = [f"{each.scores[name]['accuracy']:.3f}" for name in names]
        table.add_row(printable(each.id), f"{each.labelled:,}", f"{each.relatedness:.0%}", *accuracies)
    out.print(table)
    table = _table("The paper's claims", "Paper", "Here", "Outcome")
    for claim in report.claims:
        table.add_row(claim.text, f"{claim.paper:.2f}" if claim.paper else "", str(claim.measured or ""), claim.outcome)
    out.print(table)
    for note in report.notes:
        out.print(f"- {printable(note)}", soft_wrap=True)


def _table(first: str, *others: str) -> Table:
    columns = Column(first, overflow="fold"), *(Column(title, justify="right", no_wrap=True) for title in others)
    return Table(*columns, box=box.SIMPLE, padding=(0, 0, 0, 1), pad_edge=False)
