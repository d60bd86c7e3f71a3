"""Format 1."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("nickname", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("config", sa.JSON()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stop_reason", sa.Text()),
        sa.Column("message", sa.Text()),
        sa.Column("owner", sa.Text()),
        sa.Column("resumed_at", sa.Double()),
        sa.Column("evaluated_at", sa.Double()),
        sa.Column("ticked_at", sa.Double()),
        sa.Column("elapsed_s", sa.Double(), nullable=False),
        sa.Column("objective", sa.Text()),
        sa.Column("penalty", sa.Double(), nullable=False),
        sa.Column("review", sa.Text(), nullable=False),
        sa.Column("sandbox", sa.Text()),
        sa.Column("noise", sa.Double()),
        sa.Column("hints", sa.JSON(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("candidates", sa.Integer(), nullable=False),
        sa.Column("programs", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("rejected", sa.Integer(), nullable=False),
        sa.Column("trials", sa.Integer(), nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("unpriced_calls", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("known_cost_usd", sa.Double(), nullable=False),
        sa.Column("initial_score", sa.Double()),
        sa.Column("leader", sa.Integer()),
        sa.Column("leader_score", sa.Double()),
        sa.Column("leader_stages_left", sa.Integer()),
        sa.Column("review_above", sa.Double()),
        sa.Column("confirmation", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("nickname"),
    )
    op.create_index("experiments_by_session", "experiments", ["session", "created_at"])
    op.create_index("experiments_by_state", "experiments", ["state"])
    op.create_table(
        "projects",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("spent_usd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sessions",
        sa.Column("engine", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("display_name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("engine", "id"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("project", sa.Text()),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "artifacts",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("program", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "program", "name"),
    )
    op.create_table(
        "attempts",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("parent", sa.Integer()),
        sa.Column("model", sa.Text()),
        sa.Column("trial", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON()),
        sa.Column("fingerprint", sa.LargeBinary()),
        sa.Column("traits", sa.JSON()),
        sa.Column("carried_from", sa.Integer()),
        sa.Column("notes", sa.JSON()),
        sa.Column("rejected", sa.Text()),
        sa.Column("gate", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("passed", sa.Double()),
        sa.Column("stages_left", sa.Integer()),
        sa.Column("metrics", sa.JSON()),
        sa.Column("timings_s", sa.JSON()),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("cost_usd", sa.Double()),
        sa.Column("model_s", sa.Double(), nullable=False),
        sa.Column("led", sa.Boolean(), nullable=False),
        sa.Column("sequence", sa.Integer()),
        sa.Column("spent", sa.JSON()),
        sa.Column("insights", sa.LargeBinary()),
        sa.Column("files", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "number"),
    )
    op.create_index("attempts_by_fingerprint", "attempts", ["experiment", "fingerprint"])
    op.create_index("attempts_by_lead", "attempts", ["experiment", "led", "sequence"])
    op.create_index("attempts_by_parent", "attempts", ["experiment", "parent", "trial", "number"])
    op.create_index("attempts_by_score", "attempts", ["experiment", "gate", "stages_left", "score"])
    op.create_index("attempts_by_sequence", "attempts", ["experiment", "sequence"])
    op.create_table(
        "calls",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("finish", sa.Text(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=False),
        sa.Column("output_tokens", sa.Integer(), nullable=False),
        sa.Column("cached_tokens", sa.Integer(), nullable=False),
        sa.Column("cost_usd", sa.Double()),
        sa.Column("turns", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "attempt", "step"),
    )
    op.create_table(
        "jobs",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("program", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("purpose", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("seed", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("holder", sa.Text()),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("expiries", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "program", "purpose", "seed"),
    )
    op.create_table(
        "measurements",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("program", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("purpose", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("seed", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("evaluation", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "program", "purpose", "seed"),
    )
    op.create_table(
        "operations",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "id"),
    )
    op.create_table(
        "texts",
        sa.Column("experiment", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["experiment"], ["experiments.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment", "name"),
    )
