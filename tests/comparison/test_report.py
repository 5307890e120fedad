import csv
import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from shapeyard.comparison import compare, load_results, wording, write_report
from shapeyard.comparison.results import Interval
from shapeyard.errors import ShapeyardError
from shapeyard.images import read_image

VERSION_1 = Path(__file__).with_name("results-version-1.json")
MARKUP = "<script>document.title=1<.script><i>马 & $x$"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_report_and_the_table(probe):
    (probe.data / "high").rename(probe.data / MARKUP)
    for path in (probe.data / "low").iterdir():
        path.rename(path.with_name(f'"><u>{path.name}'))
    pipelines = {"=1+1": {**probe.pipeline, "learner.columns": 1}, "<em>[b]": probe.pipeline}
    datasets = {"@<s>": probe.data, "again": probe.data}
    experiment = probe.experiment(title="<q>", pipelines=pipelines, datasets=datasets, seeds=2)
    results = compare({**experiment, "protocol": "kfold"}, probe.folder, jobs=1)
    page = Page((probe.folder / "report.html").read_text("utf-8"))
    assert {"script", "i", "u", "em", "s", "q"}.isdisjoint(page.tags)
    assert all(name in page.text for name in (MARKUP, "<em>[b]", "@<s>", "<q>"))
    assert "img" in page.tags
    assert all(address.startswith(("#", "data:image/jpeg")) for address in page.addresses)
    with (probe.folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["dataset"], row["pipeline"]) for row in rows[:2]] == [
        ("'@<s>", "<em>[b]"),
        ("'@<s>", "'=1+1"),
    ]
    assert float(rows[1]["difference"]) == results.summary("=1+1").difference.mean < 0


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_report_opens_in_a_browser(tmp_path):
    write_report(load_results(VERSION_1), tmp_path / "report.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom window-size=1280,1400"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'page.png'}"]
    command.append((tmp_path / "report.html").as_uri())
    done = subprocess.run(command, capture_output=True, check=True, timeout=180, encoding="utf-8")
    page = Page(done.stdout)
    parts = ["leader", "Precision against recall", "ROC", "Recall against false positives"]
    parts += ["Accuracy against speed", "Confusion matrix", "Worst misses", "Worst false alarms"]
    assert [part for part in parts if part not in page.text] == []
    pixels = read_image(tmp_path / "page.png").astype(int)[600:]
    for colour in ((37, 99, 201), (226, 113, 29)):  # Each pipeline's curves were painted.
        assert (abs(pixels - colour).sum(axis=2) < 30).sum() > 200


def test_results_of_the_first_format_still_open_and_may_have_fields_from_later(tmp_path):
    content = json.loads(VERSION_1.read_text())
    (tmp_path / "results.json").write_text(json.dumps({**content, "novelty": 1}))
    leader = load_results(tmp_path).summaries[0]
    assert leader.metrics["ap50"].mean == content["summaries"][0]["metrics"]["ap50"]["mean"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade shapeyard"),
        ({"format": "other"}, "not the results"),
        ({"runs": [{}]}, "damaged at runs.0.dataset"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    (tmp_path / "results.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(ShapeyardError, match=message):
        load_results(tmp_path)


def test_the_verdict_follows_the_interval():
    results = load_results(VERSION_1)
    for high, words in ((0.01, "cannot tell it from"), (-0.01, "more than noise")):
        results.summaries[1].difference = Interval(mean=-0.02, low=-0.05, high=high)
        assert words in wording.verdict(results.datasets[0], results.summaries)


def test_a_report_of_failures_alone_gives_their_reasons(tmp_path):
    results = load_results(VERSION_1)
    results.summaries = [
        type(s)(dataset=s.dataset, pipeline=s.pipeline, status="failed", reason="<no luck>")
        for s in results.summaries
    ]
    write_report(results, tmp_path / "report.html")
    assert "<no luck>" in Page((tmp_path / "report.html").read_text("utf-8")).text
