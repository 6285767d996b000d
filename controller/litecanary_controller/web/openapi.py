"""The API's OpenAPI description, made from the use cases' types."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from litecanary.client import Refusal
from litecanary.models.access import roles_with
from litecanary.services.use_cases import MAX_BODY, UseCase

STATUS_CODES = {
    "invalid": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "internal": 500,
    "unavailable": 503,
}


def describe(use_cases: Sequence[UseCase]) -> dict[str, Any]:
    kinds = [kind for one in use_cases for kind in (one.arguments, one.result)]
    (refusal, *schemas), components = msgspec.json.schema_components(
        [Refusal, *kinds], ref_template="#/components/schemas/{name}"
    )
    refusals = {str(code): {"description": name, **_content(refusal)} for name, code in STATUS_CODES.items()}
    paths = {
        one.path: {
            "post": {
                "operationId": one.name,
                "description": inspect.getdoc(one.function) or "",
                "x-roles": roles_with(one.permission),
                "requestBody": {"required": True, **_content(arguments)},
                "responses": {"200": {"description": "done", **_content(result)}, **refusals},
            }
        }
        for one, arguments, result in zip(use_cases, schemas[::2], schemas[1::2], strict=True)
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "litecanary",
            "version": version("litecanary"),
            "description": f"Times are Unix seconds. A body may have up to {MAX_BODY:,} bytes.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
