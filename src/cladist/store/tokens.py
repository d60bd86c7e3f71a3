"""Bearer tokens. Only their hashes are kept."""

import secrets
from hashlib import sha256

import sqlalchemy as sa

from cladist.core.access import Grant, Role, Token
from cladist.core.errors import InputError, NotFound
from cladist.store import rows
from cladist.store.schema import tokens
from cladist.store.store import Store

_MAX_TEXT = 256
_LIVE = sa.select(tokens).where(~tokens.c.revoked)
_BY_DIGEST = _LIVE.where(tokens.c.digest == sa.bindparam("digest"))
_ANY = sa.select(tokens.c.id).limit(1)


class Tokens:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._clock = store.clock

    def create(self, grant: Grant, label: str = "") -> tuple[Token, str]:
        """Return a new token and its secret, which cannot be read again."""
        project = grant.project
        if project is not None and (not 0 < len(project) <= _MAX_TEXT or "/" in project):
            raise InputError("Give the project's id, as in projects/ID/locations/...")
        if len(label) > _MAX_TEXT:
            raise InputError(f"A token's label takes at most {_MAX_TEXT} characters.")
        token, secret = Token(f"t{secrets.token_hex(6)}", grant, label, self._clock()), new_secret()
        values = {"id": token.id, "role": grant.role, "project": project, "label": label}
        with self._database.write() as connection:
            new = tokens.insert().values(digest=digest(secret), created_at=token.created_at)
            connection.execute(new.values(values))
        return token, secret

    def find(self, secret: str) -> Grant | None:
        with self._database.read() as connection:
            row = connection.execute(_BY_DIGEST, {"digest": digest(secret)}).first()
        return None if row is None else _token(row).grant

    def live(self, project: str | None = None) -> list[Token]:
        """Return the tokens that work, oldest first: all of them, or those of one project."""
        query = _LIVE if project is None else _LIVE.filter_by(project=project)
        with self._database.read() as connection:
            return [_token(row) for row in connection.execute(query.order_by(tokens.c.created_at))]

    def ever_issued(self) -> bool:
        """Revoked tokens count, so that revoking the last one does not open a server."""
        with self._database.read() as connection:
            return connection.scalar(_ANY) is not None

    def revoke(self, id: str, project: str | None = None) -> None:
        update = tokens.update().values(revoked=True).filter_by(id=id, revoked=False)
        if project is not None:
            update = update.filter_by(project=project)
        with self._database.write() as connection:
            if not connection.execute(update).rowcount:
                raise NotFound("There is no token with that id. See: ae token list")


def new_secret() -> str:
    return f"ae_{secrets.token_hex(24)}"


def digest(secret: str) -> bytes:
    # A random secret of 192 bits needs no salt and no slow hash.
    return sha256(secret.encode(errors="surrogatepass")).digest()


def _token(row: rows.Row) -> Token:
    return Token(row.id, Grant(Role(row.role), row.project), row.label, row.created_at)
