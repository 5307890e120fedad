"""Running the rules of a component's kind."""

import json
import tempfile
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shapeyard.config import resolve_pipeline
from shapeyard.context import single_threaded_libraries
from shapeyard.errors import CombinationError, ConfigError
from shapeyard.interfaces import LocalDescriptor
from shapeyard.kinds import kind_of
from shapeyard.pipeline import Pipeline
from shapeyard.registry import Entry, installed
from shapeyard.testing import partners, rules
from shapeyard.testing.describers import local_rules, window_rules
from shapeyard.testing.detectors import detector_rules
from shapeyard.testing.learners import learner_rules
from shapeyard.testing.readers import reader_rules
from shapeyard.testing.rules import Breach, Inapplicable, Outcome, Rules, require

_SUBJECT = "under-test"
_PARTNERS = {
    "plain-thumbnail": partners.Thumbnail,
    "plain-edge-points": partners.EdgePoints,
    "plain-least-squares": partners.LeastSquares,
    "plain-nothing": partners.NoDetector,
}


class ContractError(AssertionError):
    """A component breaks one rule or more. The message has a line for each."""


@dataclass(frozen=True)
class _Held(Entry):
    """An entry for a class in hand, which need not be importable."""

    component: Any = None

    def load(self) -> type[Any]:
        return self.component


def check_component(
    component: type[Any] | str,
    kind: str | None = None,
    params: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    beside: Mapping[str, Any] | None = None,
) -> None:
    """As `run_checks`, but raise `ContractError` if any rule fails."""
    failed = [o for o in run_checks(component, kind, params, data, beside) if o.status == "failed"]
    if failed:
        name = getattr(component, "__name__", component)
        lines = [f"{name} breaks the contract:", *(f"- {o.rule}: {o.detail}" for o in failed)]
        raise ContractError("\n".join(lines)) from next((o.error for o in failed if o.error), None)


def run_checks(
    component: type[Any] | str,
    kind: str | None = None,
    params: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    beside: Mapping[str, Any] | None = None,
) -> list[Outcome]:
    """Try a class or a registered name against every rule of its kind, on small drawn data.

    `kind` settles a name that two kinds share. `data` is a sample in a reader's format. `beside`
    names the descriptor or learner to use with a codebook or detector that refuses plain ones.
    """
    subject = installed().find(component, kind).load() if isinstance(component, str) else component
    kind, given = kind_of(subject), dict(params or {})
    if kind is None:
        raise ConfigError(f"{subject!r} derives from none of the component interfaces")
    try:
        subject.Params(**given)
    except ValidationError as error:
        faults = (".".join([kind, *map(str, f["loc"])]) + f": {f['msg']}" for f in error.errors())
        raise ConfigError("\n".join(faults)) from None
    lent = [
        _Held(str(kind_of(held)), name, "", "", "shapeyard.testing", "", component=held)
        for name, held in {**_PARTNERS, _SUBJECT: subject}.items()
    ]
    with (
        installed().lending(lent),
        single_threaded_libraries(),
        tempfile.TemporaryDirectory() as scratch,
    ):
        chosen: Rules = {}

        def set_up() -> None:
            _check_parameters(subject, given)
            sample = Path(data) if data else None
            chosen.update(_rules_for(subject, kind, given, beside or {}, sample, Path(scratch)))

        first = _outcome(rules.PARAMETERS, set_up)
        return [first, *(_outcome(rule, check) for rule, check in chosen.items())]


def _check_parameters(subject: type[Any], given: dict[str, Any]) -> None:
    params = subject(**given).params
    require("name" not in type(params).model_fields, "no parameter may be called `name`")
    saved = json.loads(json.dumps(params.model_dump(mode="json")))
    require(subject(**saved).params == params, "they change on the way through a model file")


def _rules_for(
    subject: type[Any],
    kind: str,
    given: dict[str, Any],
    beside: Mapping[str, Any],
    data: Path | None,
    scratch: Path,
) -> Rules:
    def build() -> Any:
        return subject(**given)

    if kind == "reader":
        return reader_rules(build, data, scratch)
    if kind == "learner":
        return learner_rules(build)
    if issubclass(subject, LocalDescriptor):
        return local_rules(build)
    spec = {
        "descriptor": "plain-edge-points" if kind == "codebook" else "plain-thumbnail",
        "learner": "plain-least-squares",
        "detector": "plain-nothing",
        **beside,
        kind: {"name": _SUBJECT, **given},
    }
    try:
        config = resolve_pipeline(spec)
    except CombinationError as error:
        raise Breach(f"{error}; name partners that it accepts, with `beside`") from None
    if kind == "detector":
        return detector_rules(lambda: Pipeline(config))
    return window_rules(lambda: Pipeline(config), kind)


def _outcome(rule: str, check: Callable[[], None]) -> Outcome:
    try:
        check()
    except Inapplicable as reason:
        return Outcome(rule, "skipped", str(reason))
    except Breach as breach:
        return Outcome(rule, "failed", str(breach))
    except Exception as error:
        return Outcome(rule, "failed", f"{type(error).__name__}: {error}{_place(error)}", error)
    return Outcome(rule, "passed")


def _place(error: Exception) -> str:
    """Where the framework handed over to the component's code, and how far its file got."""
    framework = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not Path(frame.filename).is_relative_to(framework)]
    own = [frame for frame in foreign if frame.filename == foreign[0].filename]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
