"""The tables. A change here needs a revision in ``migrations/versions``."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


class Text(sa.TypeDecorator[str]):
    """Text from anywhere. PostgreSQL refuses NUL, and neither database takes a lone surrogate."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else clean(value)


def clean(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def _required(name: str, kind: Any, default: object = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _owned(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    """Return a table whose rows belong to an experiment, and go with it."""
    owner = sa.ForeignKey("experiments.id", ondelete="CASCADE")
    return sa.Table(name, metadata, sa.Column("experiment", Text, owner, primary_key=True), *parts)


_JSON = sa.JSON(none_as_null=True)


def _result() -> list[sa.Column[Any]]:
    """Return the columns that hold an evaluation."""
    return [
        sa.Column("gate", Text),
        sa.Column("error", Text),
        sa.Column("score", sa.Double),
        sa.Column("passed", sa.Double),
        sa.Column("stages_left", sa.Integer),
        sa.Column("metrics", _JSON),
        sa.Column("instances", _JSON),
        sa.Column("timings_s", _JSON),
        sa.Column("insights", sa.LargeBinary),
    ]


# Every write locks its experiment's row, so the totals here always agree with the other tables.
experiments = sa.Table(
    "experiments",
    metadata,
    _key("id", Text),
    sa.Column("nickname", Text, nullable=False, unique=True),
    _required("session", Text),
    _required("title", Text),
    sa.Column("config", _JSON),
    _required("created_at", sa.Double),
    _required("state", Text),
    _required("policy", Text),
    _required("confirming", sa.Boolean, False),
    sa.Column("waiting", Text),
    sa.Column("stop_reason", Text),
    sa.Column("message", Text),
    sa.Column("owner", Text),
    sa.Column("resumed_at", sa.Double),
    sa.Column("evaluated_at", sa.Double),
    sa.Column("ticked_at", sa.Double),
    _required("elapsed_s", sa.Double, 0),
    sa.Column("objective", Text),
    _required("penalty", sa.Double),
    _required("review", Text),
    sa.Column("sandbox", Text),
    _required("has_holdout", sa.Boolean, False),
    _required("isolates", sa.Boolean, False),
    _required("agents", sa.Integer, 0),
    _required("workers", sa.Integer, 0),
    _required("revisions", sa.Integer, 0),
    sa.Column("noise", sa.Double),
    _required("hints", _JSON, ()),
    _required("attempts", sa.Integer, 0),
    _required("sequence", sa.Integer, 0),
    _required("candidates", sa.Integer, 0),
    _required("programs", sa.Integer, 0),
    _required("failed", sa.Integer, 0),
    _required("rejected", sa.Integer, 0),
    _required("trials", sa.Integer, 0),
    _required("calls", sa.Integer, 0),
    _required("unpriced_calls", sa.Integer, 0),
    _required("input_tokens", sa.BigInteger, 0),
    _required("output_tokens", sa.BigInteger, 0),
    _required("known_cost_usd", sa.Double, 0),
    _required("unanswered_usd", sa.Double, 0),
    _required("reserved_usd", sa.Double, 0),
    _required("reservations", sa.Integer, 0),
    sa.Column("initial_score", sa.Double),
    sa.Column("leader", sa.Integer),
    sa.Column("leader_score", sa.Double),
    sa.Column("leader_stages_left", sa.Integer),
    sa.Column("review_above", sa.Double),
    sa.Column("confirmation", _JSON),
    _required("constructions", sa.Integer, 0),
    sa.Column("found_by", sa.Integer),
    sa.Column("found_score", sa.Double),
    sa.Column("given_score", sa.Double),
    sa.Index("experiments_by_session", "session", "created_at"),
    sa.Index("experiments_by_state", "state"),
)

# Large values that are written once: the task, and the fixed part of the prompts.
texts = _owned("texts", _key("name", Text), _required("packed", sa.LargeBinary))

# A program's result here is derived from its rows in ``measurements``.
attempts = _owned(
    "attempts",
    _key("number", sa.Integer),
    _required("phase", Text),
    _required("plan", _JSON),
    _required("origin", Text),
    sa.Column("parent", sa.Integer),
    sa.Column("model", Text),
    _required("trial", sa.Boolean),
    _required("created_at", sa.Double),
    _required("description", Text, ""),
    sa.Column("content", _JSON),
    sa.Column("fingerprint", sa.LargeBinary),
    sa.Column("traits", _JSON),
    sa.Column("inputs", _JSON),
    _required("isolated", sa.Boolean, False),
    sa.Column("notes", _JSON),
    sa.Column("rejected", Text),
    *_result(),
    sa.Column("noise", sa.Double),
    _required("calls", sa.Integer, 0),
    _required("tokens", sa.Integer, 0),
    sa.Column("cost_usd", sa.Double, default=0),
    _required("model_s", sa.Double, 0),
    _required("led", sa.Boolean, False),
    sa.Column("sequence", sa.Integer),
    sa.Column("spent", _JSON),
    sa.Column("files", sa.LargeBinary),
    sa.Index("attempts_by_sequence", "experiment", "sequence"),
    sa.Index("attempts_by_fingerprint", "experiment", "fingerprint"),
    sa.Index("attempts_by_parent", "experiment", "parent", "trial", "number"),
    sa.Index("attempts_by_score", "experiment", "gate", "stages_left", "score"),
    sa.Index("attempts_by_lead", "experiment", "led", "sequence"),
)

# Each paid reply and each tool's result. A step holds only what it adds to the conversation.
steps = _owned(
    "steps",
    _key("attempt", sa.Integer),
    _key("step", sa.Integer),
    _required("purpose", Text),
    sa.Column("model", Text),
    sa.Column("system", Text),
    sa.Column("finish", Text),
    _required("input_tokens", sa.Integer, 0),
    _required("output_tokens", sa.Integer, 0),
    _required("cached_tokens", sa.Integer, 0),
    sa.Column("cost_usd", sa.Double),
    _required("kept", sa.Integer, 0),
    _required("turns", sa.LargeBinary),
)

# Only open work: a job leaves this table with its result, and a command once that is read.
jobs = _owned(
    "jobs",
    _key("program", sa.Integer),
    _key("purpose", Text),
    _key("seed", sa.BigInteger),
    sa.Column("token", Text),
    sa.Column("holder", Text),
    _required("deadline", sa.Double, 0),
    _required("expiries", sa.Integer, 0),
    sa.Column("command", sa.LargeBinary),
    sa.Column("output", sa.LargeBinary),
)

# Every evaluation of a program, as the evaluator gave it. The first one's insights are the
# program's own, and stand only in ``attempts``. Inputs and artifacts map names to digests.
measurements = _owned(
    "measurements",
    _key("program", sa.Integer),
    _key("purpose", Text),
    _key("seed", sa.BigInteger),
    *_result(),
    sa.Column("audit", Text),
    sa.Column("inputs", _JSON),
    sa.Column("artifacts", _JSON),
)

# The contents of inputs and artifacts, each stored once, for as long as a row uses it.
blobs = _owned(
    "blobs",
    _key("digest", Text),
    _required("size", sa.BigInteger),
    _required("uses", sa.Integer),
    _required("packed", sa.LargeBinary),
)

# The best few verified objects of each size. A doubted one awaits another verification.
constructions = _owned(
    "constructions",
    _key("number", sa.Integer),
    _required("size", Text),
    _required("params", _JSON),
    _required("score", sa.Double),
    _required("program", sa.Integer),
    _required("given", sa.Boolean),
    _required("doubted", sa.Boolean, False),
    _required("summary", Text),
    _required("files", _JSON),
)

# The rest serves the API only.

operations = _owned(
    "operations",
    _key("id", Text),
    _required("action", Text),
    _required("created_at", sa.Double),
)

sessions = sa.Table(
    "sessions",
    metadata,
    _key("engine", Text),
    _key("id", Text),
    _required("display_name", Text),
    _required("created_at", sa.Double),
)

# What a project has spent. It outlives the experiments, so that deleting them frees nothing.
projects = sa.Table(
    "projects",
    metadata,
    _key("id", Text),
    _required("spent_usd", sa.Double, 0),
)

tokens = sa.Table(
    "tokens",
    metadata,
    _key("id", Text),
    sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
    _required("role", Text),
    sa.Column("project", Text),
    _required("label", Text),
    _required("created_at", sa.Double),
    _required("revoked", sa.Boolean, False),
)
