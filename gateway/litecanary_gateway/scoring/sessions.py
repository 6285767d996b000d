"""Which requests belong together when versions are compared on pairs."""

from litecanary.models.route import Route
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.routing.conversations import Conversation, hash_of


def session_of(request: Request, route: Route, conversation: Conversation) -> int:
    """A hash that the requests of one session share, or 0 for a request that stands alone."""
    sticky = route.policy.sticky
    if sticky == "none":
        return 0
    if name := (sticky == "user" and request.user) or request.session_id:
        return hash_of(request.caller, name)
    return conversation.name
