"""From a bearer token to what it allows."""

import secrets
from collections.abc import Mapping

from cladist.core.access import Grant, Role, Unauthenticated
from cladist.store.tokens import Tokens, digest


def bearer(authorization: str | None) -> str | None:
    """Return the token in an ``Authorization`` header."""
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Access:
    def __init__(self, tokens: Tokens, fixed: Mapping[str, Grant], *, loopback: bool) -> None:
        """``fixed`` are the tokens that this server was started with, besides the store's."""
        self._tokens = tokens
        self._fixed = {digest(secret): grant for secret, grant in fixed.items()}
        self._may_be_open = loopback and not fixed

    def is_open(self) -> bool:
        """Tell whether no token is needed. That ends when the store gets its first."""
        if self._may_be_open and self._tokens.ever_issued():
            self._may_be_open = False
        return self._may_be_open

    def identify(self, secret: str | None) -> Grant:
        """Return what a token allows, or raise ``Unauthenticated``. It blocks on the store."""
        if self.is_open():
            return Grant(Role.ADMIN)
        if not secret:
            raise Unauthenticated("This server needs a token. Send: Authorization: Bearer TOKEN")
        given = digest(secret)
        for known, grant in self._fixed.items():
            if secrets.compare_digest(known, given):
                return grant
        if found := self._tokens.find(secret):
            return found
        raise Unauthenticated("The token is unknown to this server, or has been revoked.")
