"""Catalog entries made by the gateway's own code, from a `model_list` as a user writes it."""

import msgspec
import yaml

from litecanary.models.version import ModelEntry
from litecanary_gateway.routing.catalog import build_catalog

OWN = {"model", "api_base", "api_key", "rpm", "timeout", "weight", "guardrails", "input_cost_per_token"}


def entries(model_list):
    deployments = [
        {**item, "model_info": {**item.get("model_info", {}), "id": index}}
        for index, item in enumerate(model_list)
    ]
    return build_catalog(deployments, lambda deployment: {}, OWN).catalog.models


def configured(model, info=None, **params):
    """The entry of one deployment."""
    params = {"model": f"openai/{model}", "api_key": "hunter2", **params}
    return entries([{"model_name": model, "litellm_params": params, "model_info": info or {}}])[model]


def as_first_release(entry):
    """What a worker of release 0.1.0 reports for the same config."""
    return msgspec.convert({"deployments": entry.deployments}, ModelEntry)


def printed_model_list(reply):
    return yaml.safe_load(reply.message.partition("\n")[2])
