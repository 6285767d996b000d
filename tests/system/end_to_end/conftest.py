import pytest
import yaml

from tests.support.gateway_stack import deployment, faulty_provider
from tests.support.installation import Installation

# Each test has an alias of its own, with a candidate named ALIAS-v2, so they can share one gateway.
ALIASES = [
    "support", "failing", "better", "labelled", "repeated", "traced", "sliced", "judged", "shadowed",
    "watched", "edited", "plain", "tuned", "relapsing", "belated", "interrupted", "reworded",
]  # fmt: skip
MODELS = ["judge", *ALIASES, *(f"{alias}-v2" for alias in ALIASES)]

OWN_CALLBACK = """
from pathlib import Path

from litellm.integrations.custom_logger import CustomLogger


class Logger(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        with Path(__file__).with_name("own.log").open("a") as log:
            print(kwargs["model"], file=log)


logger = Logger()
"""


@pytest.fixture(scope="package")
def system(tmp_path_factory):
    """The config has no line for the plugin, and has an include and a callback that are files beside it."""
    folder = tmp_path_factory.mktemp("end to end")
    with faulty_provider(folder) as provider:
        provider.script({name: {"answer": f"This is {name}."} for name in MODELS})
        system = Installation(folder, provider)
        models = {"model_list": [deployment(name, provider.api_base) for name in MODELS]}
        models["router_settings"] = {"num_retries": 0}  # LiteLLM's back-off takes 5 s for each failure
        config = {"include": ["models.yaml"], "litellm_settings": {"callbacks": "own_callback.logger"}}
        (folder / "models.yaml").write_text(yaml.safe_dump(models))
        (folder / "own_callback.py").write_text(OWN_CALLBACK)
        system.config.write_text(yaml.safe_dump(config))
        try:
            system.up()
            yield system
        finally:
            system.down()
