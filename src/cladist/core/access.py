"""Who may do what on a server."""

from dataclasses import dataclass
from enum import StrEnum
from ipaddress import ip_address

from cladist.core.errors import CladistError


class Unauthenticated(CladistError):
    """No token, or one that the server does not know."""


class Denied(CladistError):
    """A known caller that may not do this."""


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    WORKER = "worker"
    EDITOR = "editor"
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token allows."""

    role: Role
    project: str | None = None
    """The one project that it covers, or None for all."""

    def has(self, role: Role) -> bool:
        order = list(Role)
        return order.index(self.role) >= order.index(role)

    def covers(self, project: str | None) -> bool:
        """Tell whether it reaches a project. None stands for all of them."""
        return self.project in (None, project)

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise Denied(
                f"This needs the role {role}, and the token has the role {self.role}. "
                "Ask the server's admin for another."
            )

    def require_project(self, project: str | None) -> None:
        if not self.covers(project):
            raise Denied(
                f"The token is only for the project {self.project}. "
                f"Use another, or name that project: ae config --project {self.project}"
            )


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    grant: Grant
    label: str
    created_at: float


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def project_of(name: str) -> str:
    """Return the project in a resource's full name."""
    return name.split("/", 2)[1]
