"""LiteLLM checks no budget for a free alias. These budgets are in its database, which is scripted here."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import litellm
import pytest
from litellm.proxy import _types, proxy_server
from litellm.proxy.auth import auth_checks

from litecanary.models.route import Route
from litecanary.models.version import ResolvedVersion, Version
from litecanary_gateway.litellm_adapter import router
from litecanary_gateway.litellm_adapter.access import Entries
from litecanary_gateway.protocols.request import Api, Request


def entry(name, price):
    prices = {"input_cost_per_token": price, "output_cost_per_token": price}
    return {"model_name": name, "litellm_params": {"model": f"openai/{name}", "api_key": "-", **prices}}


@pytest.fixture
def models(monkeypatch):
    own = litellm.Router(model_list=[entry("gratis", 0), entry("costly", 1e-6)])
    monkeypatch.setattr(proxy_server, "llm_router", own)
    monkeypatch.setattr(proxy_server, "prisma_client", SimpleNamespace())
    yield Entries(router.deployments(own))
    (getattr(own, "retire", None) or own.discard)()


def script_budget(monkeypatch, kind, spend):
    """Returns the caller's tags, and its key's fields."""
    limited = {"spend": spend, "litellm_budget_table": {"max_budget": 1.0}}
    project = _types.LiteLLM_ProjectTableCachedObj(project_id="ours", created_by="", updated_by="", **limited)
    group = SimpleNamespace(spend=spend, max_budget=1.0)
    stored = {
        "get_tag_objects_batch": {"ours": _types.LiteLLM_TagTable(tag_name="ours", **limited)},
        "get_project_object": project,
        "get_model_access_group_budgets_batch": {"ours": group},
    }
    for function, found in stored.items():
        monkeypatch.setattr(auth_checks, function, AsyncMock(return_value=found))
    monkeypatch.setattr(proxy_server, "get_current_spend", AsyncMock(return_value=spend))
    fields = {"project": {"project_id": "ours"}, "access group": {"matched_model_access_groups": ["ours"]}}
    return ["ours"] if kind == "tag" else [], fields.get(kind, {})


@pytest.mark.filterwarnings("error:.*passing a Router is deprecated")
@pytest.mark.parametrize("kind", ["tag", "project", "access group"])
@pytest.mark.parametrize(("spend", "barred"), [(0.5, {}), (2.0, {"costly": "over_budget"})])
def test_a_spent_budget_keeps_a_caller_off_the_paid_version(models, monkeypatch, kind, spend, barred):
    tags, fields = script_budget(monkeypatch, kind, spend)
    request = Request(Api.CHAT, {"model": "gratis", "messages": [], "metadata": {"tags": tags}})
    paid, key = Version.plain("costly"), _types.UserAPIKeyAuth().model_copy(update=fields)
    route = Route(alias="gratis", revision=1, baseline=ResolvedVersion(paid))

    assert asyncio.run(models.barred(request, key, route, [paid])) == barred
