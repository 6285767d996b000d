"""Why a request took no part in a trial, or stayed on an earlier version."""

from enum import StrEnum


class LeftOut(StrEnum):
    """Rows and states hold these as plain strings, so a controller can count one that it does not know."""

    OWN_CREDENTIALS = "own_credentials"
    NOT_ALLOWED = "not_allowed"
    OVER_BUDGET = "over_budget"
    PROVIDER_STATE = "provider_state"
    NO_MATCH = "no_match"
    OPEN_CONVERSATION = "open_conversation"
    HEAVY_SESSION = "heavy_session"
    ENTRY_CHANGED = "entry_changed"
    NO_CONTROLLER = "no_controller"
    CACHED = "cached"
    EXCLUDED = "excluded"
    NOT_YET = "not_first_audience"
    WENT_FIRST = "first_audience"
