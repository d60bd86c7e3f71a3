"""The best construction of each size, against the records."""

from dataclasses import dataclass

from cladist.core.constructions import DOCUMENT, PICTURE, Size, Standing, key_of, label_of, size_of
from cladist.problems.records import Record, among
from cladist.store.experiment_store import ExperimentStore
from cladist.wire.resources import Json


@dataclass(frozen=True, slots=True)
class Row:
    size: Size
    """The swept parameters, of which a plain run has none."""
    standing: Standing | None
    record: Record | None

    @property
    def label(self) -> str:
        return label_of(self.size)

    @property
    def against(self) -> str:
        return self.record.against(self.standing.score) if self.record and self.standing else ""


def table_of(records: ExperimentStore) -> list[Row]:
    """Return a row for each size of a sweep, and otherwise one."""
    task = records.task()
    home = task.settings.params
    bests = {key_of(each.size): each for each in records.constructions.table()}
    return [
        Row(size, bests.get(key_of(size_of(size, home))), among(task.records, home | size))
        for size in task.sizes or [{}]
    ]


def rows_as_json(records: ExperimentStore) -> list[Json]:
    """Return the table with its objects and pictures, as text."""
    experiment, found = records.experiment(), []
    for row in table_of(records):
        best, record = row.standing, row.record
        files = records.constructions.files(best.number) if best else {}
        found.append(
            {
                "params": dict(row.size),
                "best_score": best and best.score,
                "record": record and float(record.score),
                "against": row.against or None,
                "record_source": record and f"{record.source}, {record.date}",
                "program": best and experiment.program_id(best.program),
                "given": best and best.given,
                "files": {
                    name: files[name].decode(errors="replace")
                    for name in (DOCUMENT, PICTURE)
                    if name in files
                },
            }
        )
    return found
