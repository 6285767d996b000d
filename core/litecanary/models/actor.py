"""Who asks for a change."""

from msgspec import Struct

UNVERIFIED = " (unverified)"


class Actor(Struct, frozen=True):
    name: str
    verified: bool  # a login proved the name
    person: str = ""  # who says that they are using a login that several people share

    @property
    def login(self) -> str:
        """The name that records and approvals keep."""
        return self.name if self.verified else self.name + UNVERIFIED

    @property
    def label(self) -> str:
        """The name that the history shows."""
        return self.person or self.login
