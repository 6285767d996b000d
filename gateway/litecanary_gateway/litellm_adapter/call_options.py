"""Keeps LiteLLM's cache, fallbacks and logs right for a call that goes to another model than its alias."""

from litecanary.models.route import Route
from litecanary_gateway.litellm_adapter import fallbacks, internals, router
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.serving.attempt import Attempt

UNCACHED = {"no-cache": True, "no-store": True}


def prepare(attempt: Attempt, route: Route, models: Models, *, is_last: bool) -> None:
    """An attempt that is not the last has the rescue, which comes before the operator's fallbacks."""
    data, version, called = attempt.data, attempt.version, attempt.request.data["model"]
    is_own_entry = version.model == route.alias and not (version.prompt or version.params or version.defaults)
    if version.model == route.alias:
        data["model"] = called
    if not is_own_entry and (namespace := internals.cache_namespace(data)) is not None:
        # Added to the one in effect: in its place, it would merge tenants' caches.
        scope = f"{namespace}:litecanary-{models.version_hash(version)[:16]}".lstrip(":")
        data["cache"] = {**(data.get("cache") or {}), "namespace": scope}

    barred = {route.reverted, *route.withheld} - {route.baseline.version.model, ""}
    for kind in fallbacks.KINDS:
        if not is_last and kind != "content_policy_fallbacks":
            data[kind] = []
        elif (barred or data["model"] != called) and (
            configured := router.fallbacks(router.current(), kind, data)
        ):
            data[kind] = fallbacks.merged(configured, called, data["model"], barred, internals.fallback_chain)
    if data["model"] != called:
        _retry_as_alias(data, called)
        _inherit_retries(data, route.alias, models)


def _retry_as_alias(data: Data, called: str) -> None:
    """Both arms must get the same retries, and LiteLLM looks them up by the model that it is given."""
    policies = router.retry_policies(router.current(), data)
    if called in policies or data["model"] in policies:
        others = {name: policy for name, policy in policies.items() if name != data["model"]}
        own = {data["model"]: policies[called]} if called in policies else {}
        data["model_group_retry_policy"] = others | own


def _inherit_retries(data: Data, alias: str, models: Models) -> None:
    """The `num_retries` of the alias's entry holds for a version whose own entry sets none."""

    def retries(model: str) -> list[object]:
        entry = models.catalog.models.get(model)
        return (
            [one.params["num_retries"] for one in entry.config if "num_retries" in one.params]
            if entry
            else []
        )

    is_given = any(layer is not None for layer in router.overrides("num_retries", data))
    if (
        (inherited := retries(alias))
        and str(inherited[0]).isdigit()
        and not (is_given or retries(data["model"]))
    ):
        data["num_retries"] = int(str(inherited[0]))


def isolate(data: Data) -> Data:
    """For a call that one model must answer, and not from the cache."""
    return {**data, "cache": dict(UNCACHED), "disable_fallbacks": True}


def label(request: Request) -> Data:
    """The notes that LiteLLM's spend logs and logging callbacks keep for this request."""
    metadata = request.data[request.metadata_key]
    given = metadata.get("spend_logs_metadata")
    notes: Data = dict(given) if isinstance(given, dict) else {}
    metadata["spend_logs_metadata"] = notes
    return notes
