"""The names that providers give their models in answers. A new one behind the same entry is a new model."""

from litecanary.models.health import Health, ModelChange, NamedModels

STREAK = 5  # answers in a row: an entry that mixes models by design seldom gives so many from a new one
MAX_NAMES = 4  # of one source; with more, it is a router
MAX_SOURCES = 32


def note(health: Health, source: str, name: str, count: int, now: float) -> None:
    """Takes `count` answers in a row."""
    named = health.models[source] = health.models.pop(source, NamedModels([name]))
    while len(health.models) > MAX_SOURCES:
        del health.models[next(iter(health.models))]
    named.new, named.streak = name, min(count + named.streak * (name == named.new), STREAK)
    if named.streak < STREAK or name == (before := named.known[-1]):
        return
    is_news = not any(name in other.known for other in health.models.values())
    if is_news and len(named.known) < MAX_NAMES:
        health.model_change = ModelChange(before, name, now)
    named.known = [*(known for known in named.known if known != name), name][-MAX_NAMES:]
