"""The demo's models and policy. config/demo/ holds the same for Docker Compose."""

from typing import Any

ALIAS, BAD, GOOD = "support", "support-cheap", "support-v2"

# Each gap is several margins wide, so the outcome does not depend on luck or on an idle machine.
SCRIPT = {
    "current": {"wrong_rate": 0.15, "delay": 0.30, "jitter": 0.2, "output_tokens": 200},
    "cheap": {"wrong_rate": 0.15, "fence_rate": 0.4, "delay": 0.10, "jitter": 0.2, "output_tokens": 200},
    "improved": {"wrong_rate": 0.03, "delay": 0.15, "jitter": 0.2, "output_tokens": 200},
}

# Name: the provider's model, and dollars for a million input and output tokens.
MODELS = {ALIAS: ("current", 2.5, 10), BAD: ("cheap", 0.5, 2), GOOD: ("improved", 1.25, 5)}

# Wider margins and shorter stages than the defaults, to decide on hundreds of requests.
POLICY = """\
stages: [10, 25, 50, 100]
min_stage_time: 4s
min_stage_requests: 20
checks:
  quality:   {margin: 0.05, required: true}
  malformed: {margin: 0.04}
  errors:    {margin: 0.04}
  refusals:  {margin: 0.04}
  latency:   {quantile: 0.9, max_increase: 0.25}
"""


def litellm_config(api_base: str) -> dict[str, Any]:
    entries = [
        {
            "model_name": name,
            "litellm_params": {
                "model": f"openai/{model}",
                "api_base": api_base,
                "api_key": "unused",
                "input_cost_per_token": input_price / 1e6,
                "output_cost_per_token": output_price / 1e6,
            },
        }
        for name, (model, input_price, output_price) in MODELS.items()
    ]
    return {"model_list": entries, "litellm_settings": {"callbacks": ["litecanary_gateway.plugin"]}}
