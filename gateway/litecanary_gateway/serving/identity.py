"""Says which version answered: in a signed request id, the response's headers and LiteLLM's logs."""

from msgspec import Struct

from litecanary.models.request_id import RequestClaims, mint
from litecanary.models.route import Route
from litecanary_gateway.protocols.request import Data


class Identity(Struct):
    route: Route
    secret: bytes | None  # None until a controller has run
    started: float
    unit: int
    slice: str
    claims: RequestClaims | None = None
    request_id: str = ""

    def sign(self, version: str, notes: Data, *, is_evidence: bool) -> None:
        """`notes` are those that LiteLLM logs for the call."""
        route, claims = self.route, self.claims
        if not (claims and (claims.version, claims.evidence) == (version, is_evidence)):
            self.claims = claims = RequestClaims(
                alias=route.alias,
                rollout=route.rollout if route.candidate else "",
                version=version,
                candidate=bool(route.candidate and version == route.candidate.name),
                weight=route.weight,
                started=self.started,
                unit=self.unit,
                slice=self.slice,
                evidence=is_evidence,
                excluded=route.excluded,
            )
            self.request_id = mint(claims, self.secret) if self.secret else ""
        notes.update(
            litecanary_version=version,
            litecanary_rollout=claims.rollout,
            litecanary_request_id=self.request_id,
        )

    def headers(self) -> dict[str, str]:
        assert self.claims
        return {"x-litecanary-version": self.claims.version, "x-litecanary-request-id": self.request_id}
