"""Finds a session so large that, alone, it would take the candidate's share far past its weight."""

from litecanary.models.route import Route
from litecanary_gateway.routing.conversations import Recent

MIN_REQUESTS = 200  # on one worker; enough to roll back a candidate that fails them
MIN_SHARE = 0.25


class HeavySessions:
    """For one alias. Its counts start again at each weight."""

    def __init__(self) -> None:
        self._stage = ("", 0.0)
        self._total = 0
        self._requests: Recent[int, int] = Recent()
        self._heavy: set[int] = set()

    def is_heavy(self, route: Route, unit: int) -> bool:
        """Counts one request, whose unit is 0 if it has no session."""
        if self._stage != (route.rollout, route.weight):
            self._stage, self._total = (route.rollout, route.weight), 0
            self._requests.clear()
            self._heavy.clear()
        self._total += 1
        if unit:
            count = self._requests.get(unit, 0) + 1
            self._requests.put(unit, count)
            if count > max(MIN_REQUESTS, self._total * max(route.weight, MIN_SHARE)):
                self._heavy.add(unit)
        return unit in self._heavy
