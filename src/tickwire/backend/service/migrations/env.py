"""Run by Alembic, inside the transaction of `Database._migrate`."""

from alembic import context

from tickwire.backend.service.database import VERSION_TABLE

context.configure(
    context.config.attributes["connection"], version_table=VERSION_TABLE, render_as_batch=True
)
context.run_migrations()
