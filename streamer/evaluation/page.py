"""The report as one HTML file that loads nothing."""

from itertools import chain, islice, zip_longest

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamer.charts import stylesheet
from streamer.evaluation.diagnosis import ERROR_CLASSES, Mistake
from streamer.evaluation.plots import draw_all
from streamer.evaluation.report import METHODS, PAPER_CLASSIFIERS, Report
from streamer.evaluation.scores import MEASURES

_EXAMPLES = 5


def render(report: Report) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        report=report,
        chart_styles=stylesheet(),
        plots=draw_all(report),
        groups={"The paper's protocol": PAPER_CLASSIFIERS, "streamer's methods, in one pass": METHODS},
        measures=MEASURES,
        errors={kind: (meaning, _examples(report, kind)) for kind, meaning in ERROR_CLASSES.items()},
    )


def _examples(report: Report, kind: str) -> list[Mistake]:
    """One from each company in turn, starting with those that have most errors of this kind."""
    found = sorted((each.diagnosis for each in report.companies), key=lambda each: -each.errors[kind])
    turns = zip_longest(*([mistake for mistake in each.examples if mistake.kind == kind] for each in found))
    return list(islice(filter(None, chain.from_iterable(turns)), _EXAMPLES))
