import pytest

from litecanary.common.serialization import encode
from litecanary_gateway.routing.catalog import build_catalog

OWN = {"model", "api_base", "api_key", "rpm", "timeout", "weight"}
BASE = {"model": "openai/a", "api_base": "https://host/v1", "api_key": "first", "max_tokens": 9}


def surveyed(*groups, facts=({},)):
    deployments = [
        {"model_name": name, "litellm_params": params, "model_info": {"id": index}}
        for index, (name, params) in enumerate(groups)
    ]
    return build_catalog(
        deployments, lambda deployment: facts[deployment["model_info"]["id"] % len(facts)], OWN
    )


@pytest.mark.parametrize(
    "change",
    [
        {"api_key": "hunter2", "rpm": 5, "timeout": 1, "weight": 3},
        {"api_base": "https://user:hunter2@host/v1?key=hunter2"},
        {
            "extra_headers": {"x-team": "hunter2"},
            "aws_session_token": "hunter2",
            "new_provider_token": "hunter2",
        },
        {"input_cost_per_token_above_9k": 1, "temperature": None},
    ],
)
def test_credentials_limits_and_prices_are_no_part_of_a_model(change):
    models = surveyed(("a", BASE), ("b", {**BASE, **change}), ("both", BASE), ("both", {**BASE, **change}))

    assert len(set(models.hashes.values())) == 1
    assert len({entry.full_hash for entry in models.catalog.models.values()}) == 1
    assert b"hunter2" not in encode(models.catalog)


@pytest.mark.parametrize(
    "change", [{"model": "openai/b"}, {"api_base": "https://other/v1"}, {"max_tokens": 8}, {"temperature": 0}]
)
def test_what_shapes_an_answer_is(change):
    assert len(set(surveyed(("a", BASE), ("b", {**BASE, **change})).hashes.values())) == 2


def test_a_secret_inside_a_parameter_is_left_out():
    body = {"extra_body": {"top_k": 3, "sources": [{"authentication": {"value": "hunter2"}}]}}
    (deployment,) = surveyed(("a", {**BASE, **body})).catalog.models["a"].deployments

    assert deployment["extra_body"] == {"top_k": 3, "sources": [{}]}


def test_a_model_has_a_price_only_if_every_deployment_has_and_retires_with_the_first():
    free = {"input_cost_per_token": 0, "output_cost_per_token": 0, "deprecation_date": "2031-05-01"}
    facts = (free, {"deprecation_date": "2030-01-01", "mode": "embedding"})
    models = surveyed(("mixed", BASE), ("mixed", BASE), ("free", BASE), facts=facts).catalog.models

    assert (models["free"].input_price, models["mixed"].input_price) == (0, None)
    assert (models["mixed"].retires, models["mixed"].mode) == ("2030-01-01", "embedding")


@pytest.mark.parametrize(
    "change",
    [
        {"stop_token_ids": [7]},
        {"extra_body": {"keywords": ["a"], "author": "b", "thinking_token_budget": 9}},
        {"response_format": {"json_schema": {"schema": {"properties": {"password": {"type": "string"}}}}}},
        {"tools": [{"parameters": {"type": "object", "properties": {"key": {"type": "string"}}}}]},
    ],
)
def test_a_name_that_only_sounds_secret_is_kept_and_hashed(change):
    models = surveyed(("a", BASE), ("b", {**BASE, **change})).catalog.models

    assert models["b"].shapes == [models["a"].shapes[0] | change]
    assert models["a"].full_hash != models["b"].full_hash


@pytest.mark.parametrize(
    "change",
    [
        {"extra_body": {"accessToken": "hunter2", "sources": [{"apikey": "hunter2"}]}},
        {"tools": [{"type": "mcp", "headers": {"x": "hunter2"}, "authorization": "hunter2"}]},
        {"s3_endpoint_url": "https://user:hunter2@host", "aws_external_id": "hunter2"},
        {"vertex_credentials": {"type": "service_account", "private": "hunter2"}},
    ],
)
def test_a_credential_is_left_out_of_the_printable_config_too(change):
    assert b"hunter2" not in encode(surveyed(("a", {**BASE, **change})).catalog.models["a"].config)
