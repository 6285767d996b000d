"""When models are retired, and where they still serve."""

from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from litecanary.lifecycle.model_list import deployments_of
from litecanary.models.fleet import Fleet
from litecanary.models.version import Deployment, is_wildcard


class RetiringModel:
    """`name` is a model_name, which stands for the models behind it, or a provider's name for a model."""

    def __init__(self, name: str, fleet: Fleet) -> None:
        entry = fleet.any_entry(name)
        self.name, self._fleet = name, fleet
        self._models = {_model(one) for one in deployments_of(entry)} if entry else set()

    def is_behind(self, model_name: str) -> bool:
        entries = filter(None, self._fleet.entries(model_name))
        return any(self._is_served_by(one) for entry in entries for one in deployments_of(entry))

    def obstacle(self, model_name: str) -> str:
        """Why one rollout cannot take the model out of this entry."""
        entry = self._fleet.any_entry(model_name)
        deployments = deployments_of(entry) if entry else []
        if is_wildcard(model_name):
            return "it is a wildcard, and only a model_name can have a rollout"
        if any(one.info.get("team_public_model_name") for one in deployments):
            return "it is a team's own model, whose requests litecanary does not route"
        if others := sorted({_model(one) for one in deployments if not self._is_served_by(one)}):
            return f"it also serves {', '.join(others)}, which would go too: use `litecanary start`"
        return ""

    def _is_served_by(self, deployment: Deployment) -> bool:
        model = _model(deployment)
        if is_wildcard(model):
            return any("/" in name and fnmatchcase(name, model) for name in (self.name, *self._models))
        # An Azure deployment has a name of its own, and says which model it is in `base_model`.
        names = (model, deployment.info.get("base_model"), deployment.params.get("base_model"))
        return model in self._models or any(
            self.name in (name, str(name).partition("/")[2]) for name in names
        )


def retirements(fleet: Fleet) -> dict[str, datetime]:
    """The earliest day that any worker gives, by model_name."""
    days: dict[str, datetime] = {}
    for catalog in fleet.catalogs:
        for name, entry in catalog.models.items():
            with suppress(ValueError):  # no date, or none that we can read
                day = datetime.fromisoformat(entry.retires or "").replace(tzinfo=UTC)
                days[name] = min(day, days.get(name, day))
    return days


def _model(deployment: Deployment) -> str:
    return str(deployment.params.get("model", ""))
