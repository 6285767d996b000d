import pytest

from litecanary.errors import InputError
from litecanary.models.actor import Actor
from litecanary.models.version import Deployment, ModelEntry
from litecanary.services.migrations import MigrationRequest, migrate, migration_rollback, migration_status
from litecanary.store import keys
from tests.support.controller_harness import entry

ADMIN = Actor("admin", verified=True)


def pool(*models, **info):
    shapes = [{"model": model} for model in models]
    return ModelEntry(deployments=shapes, config=[Deployment(params=shape, info=info) for shape in shapes])


@pytest.fixture
def store(real_harness):
    real_harness.worker.models = {
        "direct": pool("openai/old"),
        "azure": pool("azure/our-deployment", base_model="azure/old"),
        "mixed": pool("openai/old", "anthropic/other"),
        "openai/*": pool("openai/*"),
        "moved": pool("openai/old"),
        "similar": pool("openai/old-mini"),
        "new": entry("new"),
    }
    real_harness.apply(
        aliases={"moved": {"policy": {"audience": {"exclude": {"teams": ["acme"]}}}}},
        versions={"bundle": {"model": "new"}},
    )
    assert real_harness.command("pin", alias="moved", version="similar", reason="early").ok
    return real_harness.store


@pytest.mark.parametrize(
    ("old", "startable", "named"),
    [
        ("old", ["azure", "direct"], ["mixed", "moved"]),
        ("openai/old", ["direct"], ["mixed", "moved", "openai/*"]),
        ("direct", ["direct"], ["mixed", "moved", "openai/*"]),
    ],
)
def test_every_alias_that_serves_the_model_is_listed(store, old, startable, named):
    rows = migration_status(store, ADMIN, old, "new")

    assert [row.alias for row in rows if row.can_start] == startable
    assert [row.alias for row in rows if row.failed or row.excluded_on] == named


def test_a_rollback_finds_its_group_by_any_name_of_the_model_and_spares_other_rollouts(store, real_harness):
    real_harness.command("start", alias="azure", candidate="new")
    with pytest.raises(InputError, match="nothing changed"):
        migration_rollback(store, ADMIN, "old", "new")
    real_harness.command("start", alias="direct", candidate="new", migration="openai/old")
    store.redis.call("DEL", keys.LEADER)

    migration_rollback(store, ADMIN, "old", "new")

    assert [store.state(alias).rollout.phase for alias in ("direct", "azure")] == ["rolled_back", "running"]


def test_a_limited_token_sees_only_its_own_aliases(store):
    actor = Actor("team", verified=True, aliases=["direct"])

    assert [row.alias for row in migration_status(store.seen_by(actor), actor, "old", "new")] == ["direct"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (MigrationRequest("olde", "new"), "no alias serves 'olde'"),
        (MigrationRequest("old", "neww"), "did you mean 'new'"),
        (MigrationRequest("old", "direct"), "serves old too"),
        (MigrationRequest("old", "bundle"), "registered version"),
        (MigrationRequest("old", "new", skip=["drect"]), "cannot skip"),
        (MigrationRequest("old", "new", accept_cost=-0.1), "accepted rise"),
    ],
)
def test_a_mistake_starts_nothing(store, given, cause):
    with pytest.raises(InputError, match=cause):
        migrate(store, ADMIN, given)
