"""``ae token``."""

from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.sources import connect, is_remote, open_store
from cladist.core.access import Grant, Role
from cladist.store.tokens import Tokens
from cladist.wire.resources import Json, token_resource

app = App(name="token", help="Create, list and revoke the tokens of this store's servers.")


@app.command
def create(
    *,
    role: Annotated[Role, Parameter(help="Each may do all that the ones before it may.")],
    project: Annotated[str | None, Parameter(help="The one project that it is for.")] = None,
    label: Annotated[str, Parameter(help="Who or what holds it.")] = "",
) -> None:
    """Print a new token. From the first one on, the store's servers answer only to tokens."""
    project = context.project if project is None else project  # it may stand before the command
    if is_remote():
        found = _ask("POST", "tokens", {"role": role, "project": project, "label": label})
    else:
        with open_store() as store:
            token, secret = Tokens(store).create(Grant(role, project), label)
        found = token_resource(token) | {"secret": secret}
    output.note(f"Created {_id(found)}. Only its hash is stored, so it cannot be shown again.")
    output.result(found, found["secret"])


@app.command(name="list")
def list_all() -> None:
    """List the tokens that work."""
    if is_remote():
        tokens = _ask("GET", "tokens").get("tokens", [])
    else:
        with open_store() as store:
            tokens = [*map(token_resource, Tokens(store).live())]
    rows = [(_id(it), it["role"], it.get("project", "all"), it["label"]) for it in tokens]
    table = output.table(["ID", "ROLE", "PROJECT", "LABEL"], rows, "There are no tokens.")
    output.result(tokens, table)


@app.command
def revoke(id: Annotated[str, Parameter(help="The token's id, from ae token list.")], /) -> None:
    """End a token, on every server at once."""
    id = id.removeprefix("tokens/")
    if is_remote():
        _ask("DELETE", f"tokens/{id}")
    else:
        with open_store() as store:
            Tokens(store).revoke(id)
    output.result({}, f"Revoked {id}.")


def _ask(verb: str, name: str, body: Json | None = None) -> Json:
    with connect() as server:
        return dict(server.api(verb, name, body))


def _id(token: Json) -> str:
    return str(token["name"]).removeprefix("tokens/")
