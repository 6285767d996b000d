"""Which entries a caller may use. LiteLLM checks that for the alias, and knows nothing of its versions."""

from litecanary_gateway.protocols.request import Data, Request

_TAG_NOTES = ("tags", "inherited_tags", "user_agent")


def routing_constraints(request: Request, metadata_key: str) -> Data:
    """The caller's region and tags, as arguments for another call."""
    data, notes = request.data, request.data.get(request.metadata_key) or {}
    overrides = data.get("router_settings_override") or {}
    constraints = {
        "allowed_model_region": data.get("allowed_model_region"),
        "enable_tag_filtering": overrides.get("enable_tag_filtering"),
        metadata_key: {name: notes[name] for name in _TAG_NOTES if name in notes},
    }
    return {name: value for name, value in constraints.items() if value is not None}
