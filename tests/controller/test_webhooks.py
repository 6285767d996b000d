import json
import time

import pytest

from litecanary.errors import InputError
from litecanary.models.alias import AliasState
from litecanary.models.history import Event
from litecanary.store import connect, keys
from litecanary.store.webhook_queue import Subscription
from litecanary_cli.local.processes import free_port
from litecanary_controller.webhooks import payloads
from litecanary_controller.webhooks.sender import Webhook
from tests.support.cli_process import litecanary
from tests.support.controller_process import Scrape, await_role, command, http, service
from tests.support.servers import eventually


def events(bodies):
    return [body["event"] for body in bodies]


def test_a_webhook_that_is_down_delays_nothing_and_gets_its_notices_later(tmp_path, worker, receiver):
    store, receiver.statuses["/down/s3cret"] = connect(), 503
    closed = f"http://user:s3cret@127.0.0.1:{free_port()}/s3cret"
    urls = " ".join([f"{receiver.url}/hang", f"{receiver.url}/down/s3cret", closed, f"{receiver.url}/up"])
    with service(
        tmp_path, "--slack-webhook", f"{receiver.url}/slack", LITECANARY_WEBHOOKS=urls
    ) as controller:
        command(store, "start", candidate="support-v2", by="ci")
        eventually(lambda: receiver.bodies("/hang") and receiver.bodies("/down/s3cret", 503))
        worker.serve(2000, errors=1.0)
        eventually(lambda: len(receiver.bodies("/up")) == len(receiver.bodies("/slack")) == 2)

        assert len(receiver.bodies("/hang")) == 1, "its first post is still open"
        started, reverted = receiver.bodies("/up")
        assert (started["by"], started["text"]) == ("ci", "support: started support-v2 at 5%")
        assert (reverted["event"], reverted["serving"], reverted["rollout"]["weight"]) == (
            "rolled_back",
            "support",
            0,
        )
        assert [one["name"] for one in reverted["rollout"]["checks"] if one["verdict"] == "BLOCK"] == [
            "errors"
        ]
        assert "rolled back support-v2" in receiver.bodies("/slack")[1]["text"]
        name = Webhook("json", f"{receiver.url}/down/s3cret").name
        scrape = Scrape.of(controller)
        assert scrape.total("webhook_backlog_seconds", webhook=name) > 0
        assert scrape.total("webhook_failures_total", webhook=name) > 0

        receiver.statuses.clear()
        eventually(lambda: Scrape.of(controller).total("webhook_backlog_seconds", webhook=name) == 0)
        assert receiver.bodies("/down/s3cret") == [started, reverted]
        shown = http.get(f"{controller.url}/metrics").text + str(store.redis.hash(keys.DELIVERED))
    assert "ConnectError" in controller.log.read_text()
    assert "s3cret" not in shown + controller.log.read_text()


def test_the_next_leader_delivers_what_is_left_and_no_more(tmp_path, worker, receiver):
    store, hook = connect(), ("--webhook", f"{receiver.url}/notices")
    with service(tmp_path, *hook) as first:
        await_role(first, "leading")
        with service(tmp_path, *hook) as second:
            await_role(second, "standing by")
            command(store, "start", candidate="support-v2")
            eventually(lambda: receiver.bodies("/notices"))
            receiver.statuses["/notices"] = 500
            command(store, "pause")
            store.redis.call("XADD", keys.NOTICES, "*", "transition", "garbage")
            command(store, "rollback")
            eventually(lambda: receiver.bodies("/notices", 500))
            first.terminate()
            first.wait()
            receiver.statuses.clear()
            eventually(lambda: len(receiver.bodies("/notices")) >= 3)
    assert events(receiver.bodies("/notices")) == ["started", "paused", "rolled_back"]


def test_a_new_webhook_skips_old_notices_and_keeps_its_start_over_a_restart(store_url):
    store = connect()
    for seconds in (100, 200, 300):
        store.redis.call("XADD", keys.NOTICES, f"{seconds}000-0", "transition", "")
    Subscription(store, "hook", since=150).open()
    restarted = Subscription(store, "hook", since=400)
    restarted.open()
    assert restarted.oldest_undelivered().at == 200


def test_a_delivery_is_remembered_on_a_full_redis(real_harness):
    real_harness.start()
    subscription, redis = Subscription(real_harness.store, "hook", since=0), real_harness.store.redis
    redis.call("CONFIG SET", "maxmemory", 1)
    try:
        subscription.mark_delivered(subscription.oldest_undelivered().id)
    finally:
        redis.call("CONFIG SET", "maxmemory", 0)
    assert subscription.oldest_undelivered() is None


def test_typed_text_stays_text_in_slack():
    step = AliasState.new("a&b").transition(
        Event.RELEASED, "<@U123>", "<!channel> *now* " + "<" * 9000, time.time()
    )
    message = payloads.slack(step)

    assert message["text"].startswith("a&amp;b: released (&lt;@U123&gt;)\n&lt;!channel&gt; *now*")
    assert message["text"].endswith("&lt;") and len(message["text"]) < 40_000  # where Slack cuts
    assert message["mrkdwn"] is False


def test_a_notice_holds_no_prompt(real_harness):
    prompt = {"mode": "append", "text": "trade secret"}
    real_harness.apply(versions={"terse": {"model": "support", "prompt": prompt}})
    real_harness.start("terse")
    content = payloads.plain("1-0", next(real_harness.store.history("support")))
    assert content["rollout"]["candidate"] == "terse"
    assert "trade secret" not in json.dumps(content, default=repr)


@pytest.mark.parametrize(
    "url", ["", "s3cret", "ftp://127.0.0.1/s3cret", "http://127.0.0.1:s3cret", "http:///s3cret"]
)
def test_a_bad_address_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="not an http") as refusal:
        Webhook("json", url)
    assert "s3cret" not in str(refusal.value)


def test_the_command_refuses_a_bad_address(redis_url):
    assert "slack webhook's address" in litecanary("controller", "--slack-webhook", "hooks/s3cret", code=2)
