"""``ae token``."""

from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.core.access import Grant, Role
from cladist.core.home import store_location
from cladist.store.store import Store
from cladist.store.tokens import Tokens
from cladist.wire.resources import token_resource

app = App(name="token", help="Create, list and revoke the tokens of this store's servers.")


@app.command
def create(
    *,
    role: Annotated[Role, Parameter(help="Each may do all that the ones before it may.")],
    project: Annotated[str | None, Parameter(help="The one project that it is for.")] = None,
    label: Annotated[str, Parameter(help="Who or what holds it.")] = "",
) -> None:
    """Print a new token. From the first one on, the store's servers answer only to tokens."""
    with Store(store_location(context.store)) as store:
        token, secret = Tokens(store).create(Grant(role, project), label)
    output.note(f"Created {token.id}. Only its hash is stored, so it cannot be shown again.")
    output.result(token_resource(token) | {"secret": secret}, secret)


@app.command(name="list")
def list_all() -> None:
    """List the tokens that work."""
    with Store(store_location(context.store)) as store:
        tokens = Tokens(store).live()
    rows = [(it.id, it.grant.role, it.grant.project or "all", it.label) for it in tokens]
    table = output.table(["ID", "ROLE", "PROJECT", "LABEL"], rows, "There are no tokens.")
    output.result([*map(token_resource, tokens)], table)


@app.command
def revoke(id: Annotated[str, Parameter(help="The token's id, from ae token list.")], /) -> None:
    """End a token, on every server at once."""
    with Store(store_location(context.store)) as store:
        Tokens(store).revoke(id.removeprefix("tokens/"))
    output.result({}, f"Revoked {id}.")
