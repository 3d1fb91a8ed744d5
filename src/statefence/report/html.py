"""The report for a browser: one page that needs no network and no script."""

from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from statefence.engine.events import Finished
from statefence.report import drawing, text


def render(run: Finished) -> str:
    environment = Environment(
        loader=PackageLoader("statefence.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(text=text, drawing=drawing, Counter=Counter)
    return environment.get_template("report.html").render(run=run)


def _shown(value: object) -> object:
    return text.printable(value) if type(value) is str else round(value, 1) if isinstance(value, float) else value
