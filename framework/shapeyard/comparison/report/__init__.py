"""report.html: one file with no script and no link to anything outside it."""

from os import PathLike
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from shapeyard.comparison import wording
from shapeyard.comparison.report import charts
from shapeyard.comparison.results import Results
from shapeyard.comparison.statistics import RESAMPLES
from shapeyard.files import atomic_write
from shapeyard.metrics.catalogue import METRICS


def write_report(results: Results, path: str | PathLike[str]) -> None:
    """Needs only the results, so a report can be made again from a results.json."""
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, wording=wording, METRICS=METRICS, RESAMPLES=RESAMPLES)
    environment.filters["yaml"] = lambda config: yaml.safe_dump(
        config, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
    page = environment.get_template("report.html").render(results=results)
    with atomic_write(Path(path)) as file:
        file.write(page.encode(errors="replace"))
