from pathlib import Path

import yaml

from litecanary.services.use_cases import API_PATH

FOLDER = Path(__file__).parents[2] / "config/kubernetes"


def test_the_ingress_leads_to_the_controllers_and_passes_on_only_the_api():
    pod = next(yaml.safe_load_all((FOLDER / "controller.yaml").read_text()))["spec"]["template"]
    service, ingress, policy = yaml.safe_load_all((FOLDER / "api.yaml").read_text())
    (path,) = ingress["spec"]["rules"][0]["http"]["paths"]

    assert (
        service["spec"]["selector"]
        == policy["spec"]["podSelector"]["matchLabels"]
        == pod["metadata"]["labels"]
    )
    assert service["spec"]["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    assert path["backend"]["service"]["name"] == service["metadata"]["name"]
    assert API_PATH.startswith(path["path"]) and not "/metrics".startswith(path["path"])
