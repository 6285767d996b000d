from litecanary.store import keys


def test_with_no_controller_the_outcomes_are_capped_and_the_loss_shows(real_harness, monkeypatch):
    monkeypatch.setattr("litecanary.store.gateway.MAX_BATCHES", 100)
    real_harness.start(min_stage_time=600)
    for _ in range(500):
        real_harness.worker.serve(1, started=real_harness.now())
    kept = real_harness.store.redis.call("XLEN", keys.OUTCOMES)

    for _ in range(3):
        real_harness.step()

    assert 100 <= kept <= 200  # Redis trims whole nodes of 100 entries
    assert sum(real_harness.state().served.values()) == kept
    assert sum(delta.lost_batches for delta in real_harness.deltas) == 500 - kept


def test_more_rollouts_make_no_more_keys_and_only_the_lease_and_heartbeat_expire(real_harness):
    redis = real_harness.store.redis

    def keys_after(rollouts):
        for _ in range(rollouts):
            real_harness.start()
            real_harness.serve_until(lambda rollout: not rollout.phase.live, errors=1)
        return {key.decode() for key in redis.call("KEYS", "*")}

    first = keys_after(1)

    assert keys_after(10) == first
    assert all(key.startswith(keys.PREFIX) for key in first)
    assert {key for key in first if redis.call("TTL", key) > 0} == {keys.LEADER, keys.HEARTBEAT}
