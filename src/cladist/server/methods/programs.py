"""Seeds, and the reading of programs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cladist.core.errors import InputError, NotFound
from cladist.core.experiment import Entry, Experiment, Phase
from cladist.server.calls import ApiCall
from cladist.store.experiment_store import ExperimentStore
from cladist.store.listing import Listing, seed_content
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.ordering import parse_order
from cladist.wire.paging import Pager, page_size, parse_filter
from cladist.wire.programs import read_content, read_evaluation
from cladist.wire.resources import Json, present, program_resource


def create(call: ApiCall, request: pb.CreateProgramRequest) -> Json:
    """Add a program with its evaluation. The first metric of the first one is the objective."""
    records, _ = call.served(request.parent)
    proposal, content = read_content(request.alpha_evolve_program.content)
    evaluation = read_evaluation(request.alpha_evolve_program.evaluation)
    if not evaluation.metrics:
        raise InputError("evaluation_results.scores must contain at least one score.")
    number = records.attempts.add(
        proposal, evaluation, loose=True, content=content, objective=next(iter(evaluation.metrics))
    )
    return resources(records, records.experiment(), [records.history.entry(number)])[0]


def list_all(call: ApiCall, request: pb.ListProgramsRequest) -> Json:
    """List an experiment's programs: by default the completed ones, newest first."""
    records, experiment = call.experiment(request.parent)
    size, phases = (
        page_size(request.page_size),
        parse_filter(request.state_filter or request.filter),
    )
    order = [(key.metric, key.descending) for key in parse_order(request.order_by)]
    pager = Pager(f"{experiment.id} {sorted(phases)} {order}")
    as_of, after = pager.read(request.page_token, _number, _number) or (experiment.sequence, None)
    found = Listing(records, phases, order, experiment.objective, as_of).page(after, size + 1)
    token = pager.token(as_of, found[size - 1].number) if len(found) > size else None
    listed = resources(records, experiment, found[:size])
    return present({"alphaEvolvePrograms": listed, "nextPageToken": token})


def get(call: ApiCall, request: pb.NameRequest) -> Json:
    """Get a program."""
    records, experiment = call.experiment(request.name)
    return resources(records, experiment, [find(records, request.name)])[0]


def number_in(records: ExperimentStore, name: str) -> int:
    """Return the number of one of this experiment's programs, from its name or its id."""
    found = re.fullmatch(rf"{records.id}-(0|[1-9][0-9]{{0,8}})", name.rpartition("/")[2])
    if found is None:
        raise _missing(name)
    return int(found[1])


def find(records: ExperimentStore, name: str) -> Entry:
    with suppress(NotFound):
        entry = records.history.entry(number_in(records, name))
        if entry.phase not in (Phase.REJECTED, Phase.ADVISED):
            return entry
    raise _missing(name)


def resources(
    records: ExperimentStore, experiment: Experiment, entries: Sequence[Entry]
) -> list[Json]:
    """Return Programs. A candidate's files have the languages and descriptions of the seed's."""
    seed = seed_content(records) if entries else None
    return [program_resource(experiment, replace(it, content=it.content or seed)) for it in entries]


def _missing(name: str) -> NotFound:
    return NotFound(f"This experiment has no program {name:.1024}.")


def _number(text: str) -> int:
    return int(text[:9])
