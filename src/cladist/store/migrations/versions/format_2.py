"""Format 2: measurements as records, artifacts by digest, steps, and tasks that name symbols."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

from cladist.store.packing import Packer, pack, unpack

revision = "2"
down_revision = "1"

_JSON = sa.JSON(none_as_null=True)
_PAGE = 200
_RESULT = ("gate", "error", "score", "passed", "stages_left", "metrics", "timings_s")
_OWN_SCRIPT = re.compile(
    r"(.*/cladist)/(?:tasks/adapters/cladist_\w+\.py|problems/[\w-]+/evaluator\.py)"
)
_SYMBOLS = {
    "problems": "problems",
    "tasks/adapters/shims": "shims",
    "tasks/adapters": "adapters",
}


def upgrade() -> None:
    _widen_experiments()
    _widen_attempts()
    _make_steps()
    _make_measurements()
    _move_artifacts()
    _make_constructions()
    _name_symbols()
    _drop("projects", "calls")


def _drop(table: str, column: str) -> None:
    with op.batch_alter_table(table) as batch:
        batch.drop_column(column)


def _owned(name: str, keys: dict[str, Any], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("experiment", sa.Text, nullable=False),
        *(sa.Column(key, kind, autoincrement=False, nullable=False) for key, kind in keys.items()),
        *columns,
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", *keys),
    )


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind(), resolve_fks=False)


def _rows(table: sa.Table, *wanted: sa.ColumnElement[bool], page: int = _PAGE) -> Iterator[Any]:
    """Yield a table's rows a page at a time, so that a store of any size fits in memory."""
    keys = list(table.primary_key)
    query = first = sa.select(table).where(*wanted).order_by(*keys).limit(page)
    while found := op.get_bind().execute(query).all():
        yield from found
        query = first.where(sa.tuple_(*keys) > tuple(found[-1]._mapping[key] for key in keys))


def _update(table: sa.Table, row: Any, **values: object) -> None:
    key = {column.name: row._mapping[column.name] for column in table.primary_key}
    op.execute(table.update().filter_by(**key).values(values))


def _widen_experiments() -> None:
    op.add_column("experiments", sa.Column("waiting", sa.Text))
    for name, kind, default in (
        ("policy", sa.Text, "api"),
        ("confirming", sa.Boolean, sa.false()),
        ("has_holdout", sa.Boolean, sa.false()),
        ("isolates", sa.Boolean, sa.false()),
        ("agents", sa.Integer, "0"),
        ("workers", sa.Integer, "0"),
        ("revisions", sa.Integer, "0"),
        ("unanswered_usd", sa.Double, "0"),
        ("reserved_usd", sa.Double, "0"),
        ("reservations", sa.Integer, "0"),
    ):
        op.add_column("experiments", sa.Column(name, kind, nullable=False, server_default=default))
    op.execute("UPDATE experiments SET policy = 'full' WHERE config IS NULL")
    op.execute(
        "UPDATE experiments SET review = 'leaders' WHERE policy = 'full' AND review = 'none'"
    )


def _widen_attempts() -> None:
    op.execute("ALTER TABLE attempts RENAME COLUMN stage TO phase")
    for name, kind in (("inputs", _JSON), ("instances", _JSON), ("noise", sa.Double)):
        op.add_column("attempts", sa.Column(name, kind))
    isolated = sa.Column("isolated", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("attempts", isolated)
    for name in ("command", "output"):
        op.add_column("jobs", sa.Column(name, sa.LargeBinary))


def _make_steps() -> None:
    counts = ("input_tokens", "output_tokens", "cached_tokens", "kept")
    steps = _owned(
        "steps",
        {"attempt": sa.Integer, "step": sa.Integer},
        sa.Column("purpose", sa.Text, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("model", "system", "finish")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
        sa.Column("cost_usd", sa.Double),
        sa.Column("turns", sa.LargeBinary, nullable=False),
    )
    attempts = _table("attempts")
    primers = {
        row.experiment: Packer(Packer({}).unpack_files(row.files)).primer
        for row in _rows(attempts, attempts.c.number == 0)
    }
    for row in _rows(_table("calls")):
        said = unpack(row.turns, primer := primers[row.experiment])
        turns = [{"text": text} if place % 2 else text for place, text in enumerate(said)]
        values = row._asdict() | {"kept": 0, "turns": pack(turns, primer)}
        op.get_bind().execute(steps.insert(), values)
    op.drop_table("calls")


def _make_measurements() -> None:
    old = _table("measurements")
    repeats = [row._asdict() for row in _rows(old)]
    op.drop_table("measurements")
    new = _owned(
        "measurements",
        {"program": sa.Integer, "purpose": sa.Text, "seed": sa.BigInteger},
        *(sa.Column(name, sa.Text) for name in ("gate", "error", "audit")),
        *(sa.Column(name, sa.Double) for name in ("score", "passed")),
        sa.Column("stages_left", sa.Integer),
        *(sa.Column(it, _JSON) for it in ("metrics", "instances", "timings_s")),
        *(sa.Column(it, _JSON) for it in ("inputs", "artifacts")),
        sa.Column("insights", sa.LargeBinary),
    )
    for row in repeats:
        # NaN and infinity become null, and text loses what a database cannot hold.
        text = json.dumps(unpack(row.pop("evaluation")))
        found = json.loads(text, parse_constant=lambda _: None)
        insights = [(each["label"], each["text"]) for each in found["insights"]]
        row |= {name: found[name] for name in _RESULT} | {"insights": pack(insights)}
        if row["error"]:
            row["error"] = row["error"].encode(errors="replace").decode().replace("\0", "\ufffd")
        op.get_bind().execute(new.insert(), row)
    columns = ", ".join(_RESULT)
    op.execute(
        f"INSERT INTO measurements (experiment, program, purpose, seed, {columns}) "
        f"SELECT experiment, number, 'first', 0, {columns} FROM attempts WHERE metrics IS NOT NULL"
    )


def _move_artifacts() -> None:
    blobs = _owned(
        "blobs",
        {"digest": sa.Text},
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("uses", sa.Integer, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    saved: dict[tuple[str, int], dict[str, str]] = {}
    uses: Counter[tuple[str, str]] = Counter()
    for row in _rows(_table("artifacts"), page=4):
        data = zlib.decompress(row.packed)
        digest = sha256(data).hexdigest()[:32]
        if not uses[row.experiment, digest]:
            values = {"experiment": row.experiment, "digest": digest, "packed": row.packed}
            op.get_bind().execute(blobs.insert(), values | {"size": len(data), "uses": 1})
        uses[row.experiment, digest] += 1
        saved.setdefault((row.experiment, row.program), {})[row.name] = digest

    attempts, measurements = _table("attempts"), _table("measurements")
    for (experiment, program), files in saved.items():
        first = measurements.update().filter_by(experiment=experiment, program=program, seed=0)
        op.get_bind().execute(first.filter_by(purpose="first").values(artifacts=files))
    for row in _rows(attempts, attempts.c.carried_from.is_not(None)):
        if inputs := saved.get((row.experiment, row.carried_from)):
            uses.update((row.experiment, digest) for digest in inputs.values())
            _update(attempts, row, inputs=inputs)
            its = measurements.update().filter_by(experiment=row.experiment, program=row.number)
            op.get_bind().execute(its.values(inputs=inputs))
    for (experiment, digest), count in uses.items():
        if count > 1:
            this = blobs.update().filter_by(experiment=experiment, digest=digest)
            op.execute(this.values(uses=count))
    op.drop_table("artifacts")
    _drop("attempts", "carried_from")


def _make_constructions() -> None:
    count = sa.Column("constructions", sa.Integer, nullable=False, server_default="0")
    op.add_column("experiments", count)
    op.add_column("experiments", sa.Column("found_by", sa.Integer))
    for name in ("found_score", "given_score"):
        op.add_column("experiments", sa.Column(name, sa.Double))
    kinds: dict[str, Any] = {"size": sa.Text, "params": _JSON, "score": sa.Double}
    kinds |= {"program": sa.Integer, "given": sa.Boolean, "doubted": sa.Boolean}
    kinds |= {"summary": sa.Text, "files": _JSON}
    columns = (sa.Column(name, kind, nullable=False) for name, kind in kinds.items())
    _owned("constructions", {"number": sa.Integer}, *columns)


def _name_symbols() -> None:
    texts = _table("texts")
    for row in _rows(texts, texts.c.name == "task"):
        task = unpack(row.packed)
        scorer = task["scorer"]
        found = scorer and _OWN_SCRIPT.fullmatch(scorer["script"])
        if not found or ("/problems/" in scorer["script"] and not scorer["import_paths"]):
            continue
        package, settings = found[1], task["settings"]
        for holder, key in ((scorer, "root"), (scorer, "script")):
            holder[key] = _symbol(holder[key], package)
        sandbox = settings["sandbox"]
        for holder, key in ((scorer, "import_paths"), (sandbox, "read"), (sandbox, "write")):
            holder[key] = [_symbol(path, package) for path in holder[key]]
        if task["checkout"] and _is_gone(
            settings["evaluation"]["python"], task["checkout"]["root"]
        ):
            settings["evaluation"]["python"] = "cladist:python"
        _update(texts, row, packed=pack(task))


def _symbol(path: str, package: str) -> str:
    for folder, symbol in _SYMBOLS.items():
        if f"{path}/".startswith(start := f"{package}/{folder}/"):
            return f"cladist:{symbol}{path[len(start) - 1 :]}"
    return path


def _is_gone(python: str | None, checkout: str) -> bool:
    """Tell whether an interpreter has gone with the install, whose own it was by default."""
    return bool(python and not python.startswith(f"{checkout}/") and not Path(python).exists())
