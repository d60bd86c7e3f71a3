"""What each page shows. Each function returns its template's values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cladist.core.constructions import DOCUMENT, PICTURE
from cladist.core.errors import NotFound
from cladist.core.experiment import Entry
from cladist.dashboard import archive
from cladist.dashboard.comparison import differences
from cladist.dashboard.digest import Digest
from cladist.dashboard.plots import curve_plot
from cladist.dashboard.table import PAGE, SORTS, STATUSES, Filter
from cladist.dashboard.tree import lay_out
from cladist.dashboard.visit import Subject, Visit
from cladist.report.answer import answer_of
from cladist.report.charts import COLOURS
from cladist.report.curve import Curve, axes_of, curve_of
from cladist.report.scores import by_instance, explained, readings, starting_score, why_not_best
from cladist.report.story import story
from cladist.report.summary import summarise
from cladist.report.transcript import transcript_of
from cladist.store.survey import Survey

Values = dict[str, Any]

_OVERVIEW_STEPS = 8
_GENERATIONS = 20


def experiments(visit: Visit) -> Values:
    found = [each for each in visit.store.experiments() if visit.sees(each)]
    index = visit.whole_number("page") or 0
    subjects = [Subject(visit.store.open(it.id), it) for it in found[index * PAGE :][:PAGE]]
    return {"rows": list(map(_row, subjects)), "index": index, "total": len(found), "PAGE": PAGE}


def compare(visit: Visit) -> Values:
    names = list(dict.fromkeys(visit.values.get("e", [])))
    if not 0 < len(names) <= len(COLOURS):
        slip = f"Tick the experiments to compare, up to {len(COLOURS)}."
        return experiments(visit) | {"template": "experiments", "slip": slip}
    subjects = [visit.open(name) for name in names]
    curves = [curve_of(each.records, each.experiment) for each in subjects]
    rows = list(map(_row, subjects))
    return {"rows": rows, "differences": differences(subjects), **_curves(visit, curves)}


def overview(visit: Visit) -> Values:
    records = visit.subject.records
    answer = answer_of(records)
    steps = story(records, answer.best, _OVERVIEW_STEPS) if answer.best else []
    return {"answer": answer, "steps": steps, **_curves(visit, [answer.curve])}


def downloadable(subject: Subject) -> Values:
    best = _best(subject)
    names = [] if best is None else Survey(subject.records).artifact_names(best)
    has_construction = subject.experiment.found_by is not None or DOCUMENT in names
    return {"best": best, "construction": has_construction}


def program(visit: Visit) -> Values:
    subject, found = visit.subject, entry(visit)
    history = subject.records.history
    parent = None if found.plan.parent is None else history.entry(found.plan.parent)
    base = history.entry(0) if visit.text("against") == "initial" else parent
    before, files = subject.task.as_saved_pair(base.files if base else {}, found.files)
    best, transcript = (
        history.best(subject.experiment),
        transcript_of(subject.records, found.number),
    )
    return {
        "entry": found,
        "parent": parent,
        "base": base,
        "before": before if base else {},
        "files": files,
        "calls": [] if transcript else subject.records.steps.calls(found.number),
        "transcript": transcript,
        "readings": readings(subject.records, subject.experiment, found.number),
        "instances": by_instance(parent, found),
        "why_not_best": why_not_best(subject.records, subject.experiment, found, best),
        "artifacts": history.artifacts(found.number),
        "best": best and best.number,
        "PICTURE": PICTURE,
    }


def programs(visit: Visit, digest: Digest) -> Values:
    parent, cause = visit.whole_number("parent"), visit.whole_number("cause")
    wanted = Filter(visit.text("q"), visit.text("status"), parent, cause)
    sort = visit.text("sort") if visit.text("sort") in SORTS else SORTS[0]
    descending, index = visit.text("order") != "asc", visit.whole_number("page") or 0
    matching = digest.table.matching(wanted)
    subject = visit.subject
    best = subject.records.history.best(subject.experiment)
    numbers = digest.table.page(matching, sort, descending, index)
    gains = [None if math.isnan(it) else it for it in digest.table.column("gain")[numbers].tolist()]
    return {
        "rows": list(zip(Survey(visit.subject.records).sketches(numbers), gains, strict=True)),
        "wanted": wanted,
        "sort": sort,
        "descending": descending,
        "index": index,
        "total": len(matching),
        "counts": digest.table.counts(digest.table.matching(replace(wanted, status=""))),
        "best": best and best.number,
        "explained": explained(subject.records, subject.experiment, best) if best else [],
        "PAGE": PAGE,
        "STATUSES": STATUSES,
    }


def lineage(visit: Visit, digest: Digest) -> Values:
    subject, best = visit.subject, _best(visit.subject)
    focus = visit.whole_number("program")
    if focus is None:
        focus = best or subject.experiment.leader or 0
    index = visit.whole_number("page") or 0
    steps = story(subject.records, focus, _GENERATIONS, index * _GENERATIONS)
    nodes = lay_out(digest, [step.program.number for step in steps]) if steps else []
    sketches = Survey(subject.records).sketches([node.number for node in nodes])
    pairs = list(zip(nodes, sketches, strict=True))
    return {"focus": focus, "best": best, "steps": steps, "nodes": pairs, "index": index}


def population(visit: Visit, digest: Digest) -> Values:
    titles = archive.measures(digest.table, visit.subject.experiment.objective)
    names = list(titles)
    up = visit.text("y") if visit.text("y") in titles else names[0]
    others = [name for name in names if name != up] or names
    across = visit.text("x") if visit.text("x") in others else others[0]
    return {
        "islands": archive.islands(digest),
        "features": archive.features(digest),
        "front": archive.front(digest.table, titles, across, up, visit.subject.url),
        "titles": titles,
        "chosen": {"x": across, "y": up},
    }


def spend(_: Visit, digest: Digest) -> Values:
    return {"tallies": digest}


def failures(_: Visit, digest: Digest) -> Values:
    return {"causes": digest.causes}


def entry(visit: Visit) -> Entry:
    number = visit.whole_number("program")
    if number is None:
        raise NotFound(f"There is no program {visit.params['program']}.")
    return visit.subject.records.history.entry(number)


def _curves(visit: Visit, curves: Sequence[Curve]) -> Values:
    axes = axes_of(curves)
    against = next((it for it in axes if it == visit.text("against")), axes[0])
    plot = curve_plot(curves, against, digits=visit.text("scale") == "digits")
    return {"axes": axes, "against": against, "plot": plot}


def _best(subject: Subject) -> int | None:
    best = subject.records.history.best(subject.experiment)
    return best.number if best else None


def _row(subject: Subject) -> Values:
    records, experiment = subject.records, subject.experiment
    best = records.history.best(experiment)
    return {
        "subject": subject,
        "summary": summarise(experiment, best),
        "initial": starting_score(records, experiment, best),
    }
