"""Alembic's entry point. It runs inside the transaction that ``migrate`` has opened."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="cladist_format"
)
context.run_migrations()
