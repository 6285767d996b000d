from litecanary.models.alias import AliasState
from litecanary.models.history import Event
from litecanary.store import connect, keys
from litecanary.store.commit import Commit
from litecanary.store.gateway import GatewayStore
from litecanary.store.leadership import Leadership


def revised(store, state, now):
    commit, read_at = Commit(), state.revision
    commit.record(state.transition(Event.CONFIGURED, "admin", "", now))
    commit.save(state, read_at=read_at)
    return commit.apply(store.redis)


def test_of_two_writers_who_read_the_same_revision_only_the_first_lands(store_url):
    store = connect()
    revised(store, AliasState.new("support"), 1.0)
    first, second = store.state("support"), store.state("support")

    assert revised(store, first, 2.0)
    assert not revised(store, second, 3.0)

    assert store.state("support") == first
    assert [step.at for step in store.history("support")] == [2.0, 1.0]


def test_a_change_is_pushed_to_gateways(store_url):
    store = connect()
    gateway = GatewayStore(store.redis)
    routes, position = gateway.routes()
    state = AliasState.new("a {name} with spaces: é")

    revised(store, state, 1.0)

    assert routes == []
    assert gateway.changes(position, wait=0.1).routes == gateway.routes()[0] == [state.route()]


def test_payloads_pass_through_the_script_untouched(store_url):
    redis, payload, commit = connect().redis, b"\x00\xff0.12345678901234567890", Commit()
    commit.write("HSET", keys.EVIDENCE, "support", payload)

    commit.apply(redis)

    assert redis.call("HGET", keys.EVIDENCE, "support") == payload


def test_history_is_read_whole_across_pages(store_url):
    store, state, commit = connect(), AliasState.new("support"), Commit()
    for second in range(1100):
        commit.record(state.transition(Event.CONFIGURED, "admin", "", second))
    commit.apply(store.redis)

    assert [step.at for step in store.history("support")] == list(range(1100))[::-1]


def test_one_controller_leads_until_it_resigns(store_url):
    store = connect()
    leader = Leadership.claim(store, "first")
    secret = GatewayStore(store.redis).secret()

    assert Leadership.claim(store, "second") is None
    leader.resign()
    assert Leadership.claim(store, "second")
    assert GatewayStore(store.redis).secret() == secret


def test_only_a_controller_that_is_caught_up_gives_a_heartbeat(store_url):
    store = connect()
    leader, gateway = Leadership.claim(store, "first"), GatewayStore(store.redis)

    leader.commit(Commit(), heartbeat=False)
    assert gateway.heartbeat_left() == 0
    leader.commit(Commit(), heartbeat=True)
    assert 20 < gateway.heartbeat_left() <= 30
