"""Who asks for a change."""

from functools import cached_property

from msgspec import Struct

from litecanary.errors import Forbidden
from litecanary.models.access import PERMISSIONS, Permission, Role

UNVERIFIED = " (unverified)"


class Actor(Struct, frozen=True, dict=True):
    name: str
    verified: bool  # a login proved the name
    person: str = ""  # the unverified name of whoever is using a shared login
    role: Role | None = None  # of an API token; a Redis user's is enforced by Redis
    aliases: list[str] | None = None  # those that a token is limited to

    def may(self, permission: Permission) -> bool:
        return self.role is None or permission in PERMISSIONS[self.role]

    def sees(self, alias: str) -> bool:
        return self.aliases is None or alias in self._alias_set

    @cached_property
    def _alias_set(self) -> frozenset[str]:
        return frozenset(self.aliases or ())

    def require(self, alias: str) -> None:
        """The refusal is the same whether or not the alias exists."""
        if not self.sees(alias):
            raise Forbidden(f"{self.name}'s token is limited to {', '.join(self.aliases or ())}")

    @property
    def is_proved(self) -> bool:
        """Whether a login proved the name that the history shows."""
        return self.verified and not self.person

    @property
    def login(self) -> str:
        """The name that records and approvals keep."""
        return self.name if self.verified else self.name + UNVERIFIED

    @property
    def label(self) -> str:
        """The name that the history shows."""
        return self.person or self.login
