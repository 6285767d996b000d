"""An operator's own additions to LiteLLM: keys, a guardrail and a logger. They run inside the proxy."""

import asyncio
import json
import os
from pathlib import Path

from fastapi import HTTPException
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils.core_helpers import get_litellm_metadata_from_kwargs
from litellm.proxy import proxy_server
from litellm.proxy._types import LitellmUserRoles, UserAPIKeyAuth
from litellm.types.router import Deployment

ONE_A_DAY = {"budget_limit": 0.5, "time_period": "1d"}
OWN_ACCOUNT = {"model_config": {"defaultconfig": {"openai": {"litellm_credentials": "team-account"}}}}
KEYS = {
    "sk-own-account": {"team_id": "own", "team_metadata": OWN_ACCOUNT},
    "sk-eu": {"allowed_model_region": "eu"},
    "sk-red-team": {"team_id": "red"},
    "sk-spent": {"max_budget": 1.0, "spend": 2.0},
    "sk-team-spent": {"team_id": "blue", "team_max_budget": 1.0, "team_spend": 2.0},
    "sk-solvent": {"max_budget": 100.0, "spend": 2.0},
    "sk-acme": {"team_id": "t-1", "team_alias": "acme", "user_id": "buyer"},
    "sk-named": {"key_alias": "audited"},
    "sk-tagged": {"team_id": "t-2", "team_metadata": {"tags": ["regulated"]}},
    "sk-staff": {"user_id": "employee"},
    "sk-customer": {"user_id": "customer"},
    "sk-app": {"models": ["support"]},
    "sk-sales": {"models": ["sales", "backup"]},
    "sk-three-a-minute": {"models": ["support"], "metadata": {"model_rpm_limit": {"support": 3}}},
    "sk-budget": {"models": ["support"], "model_max_budget": {"support": ONE_A_DAY}},
    "sk-other-budget": {"models": ["support"], "model_max_budget": {"support": ONE_A_DAY}},
}


async def key_check(request, api_key):
    if api_key.startswith("sk-test-admin"):
        return UserAPIKeyAuth(api_key=api_key, user_role=LitellmUserRoles.PROXY_ADMIN)
    if api_key not in KEYS:
        raise HTTPException(401, "no such key")
    key = UserAPIKeyAuth(api_key=api_key, user_role=LitellmUserRoles.INTERNAL_USER, **KEYS[api_key])
    key.token = key.api_key
    return key


class NoPasswords(CustomGuardrail):
    async def async_pre_call_hook(self, user_api_key_dict, cache, data, call_type):
        self._check(data.get("messages"))

    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        self._check(response)

    def _check(self, content):
        if "hunter2" in str(content):
            raise HTTPException(400, {"error": "that is a password"})


class AsksModel(CustomGuardrail):
    async def async_pre_call_hook(self, user_api_key_dict, cache, data, call_type):
        await self._ask()

    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        await self._ask()

    async def _ask(self):
        await proxy_server.llm_router.acompletion("moderator", [{"role": "user", "content": "Is it safe?"}])


class MaskNames(CustomGuardrail):
    async def async_pre_call_hook(self, user_api_key_dict, cache, data, call_type):
        for field in {"messages", "input", "prompt"} & data.keys():
            data[field] = json.loads(json.dumps(data[field]).replace("Ann", "[name]"))
        return data


class FileLogger(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        logged = kwargs["standard_logging_object"]
        line = {name: logged[name] for name in ("model", "model_group", "response_cost", "trace_id")}
        line["notes"] = logged["metadata"]["spend_logs_metadata"]
        with (Path(os.environ["LITECANARY_DATA_DIR"]).parent / "calls.jsonl").open("a") as file:
            print(json.dumps(line), file=file)


logger = FileLogger()


@proxy_server.app.patch("/test/models/{name}")
async def edit_model(name: str, changes: dict):
    """What LiteLLM does when a model that is kept in its database is edited."""
    entry = proxy_server.llm_router.get_model_list(name)[0]
    edited = Deployment(**{**entry, "litellm_params": {**entry["litellm_params"], **changes}})
    proxy_server.llm_router.upsert_deployment(edited)


class _PROXY_Charges(CustomLogger):
    """Named like the proxy's own cost tracking (which needs a database), so it sees calls with `no-log`."""

    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        charged.append(get_litellm_metadata_from_kwargs(kwargs).get("user_api_key_team_id"))


charges, charged = _PROXY_Charges(), []


@proxy_server.app.get("/test/charged-teams")
async def charged_teams():
    return charged


@proxy_server.app.post("/test/finish-background-calls")
async def finish_background_calls():
    calls = [task for task in asyncio.all_tasks() if task.get_name().startswith("litecanary ")]
    await asyncio.gather(*calls)
    return len(calls)
