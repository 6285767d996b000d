"""When a notice is posted again, and when it is given up."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from litecanary.services.doctor import examine
from litecanary_controller.webhooks.sender import Webhook, WebhookSender


class Stopping:
    """Records the sender's pauses without taking them, and stops it once the receiver has enough posts."""

    def __init__(self, receiver, posts):
        self.pauses, self.is_set = [], lambda: len(receiver.posts) >= posts

    def wait(self, seconds):
        self.pauses.append(seconds)


def deliver(harness, receiver, status, posts):
    harness.start()
    harness.command("rollback")
    receiver.statuses["/hook"] = status
    controller = SimpleNamespace(leading=True, stopping=Stopping(receiver, posts))
    sender = WebhookSender(Webhook("json", f"{receiver.url}/hook"), harness.store, controller)
    sender.run()
    return sender, [body["event"] for body in receiver.bodies("/hook", status)], controller.stopping.pauses


@pytest.mark.parametrize(
    ("status", "header", "pause"),
    [(429, "30", 30), (503, "a date", 120), (429, "1e99", 3600), (429, "soon", 0.5), (408, "nan", 0.5)],
)
def test_retry_after_is_honoured(real_harness, receiver, status, header, pause):
    receiver.headers["Retry-After"] = (
        formatdate(time.time() + 120, usegmt=True) if header == "a date" else header
    )

    sender, events, pauses = deliver(real_harness, receiver, status, posts=2)

    assert (events, sender.given_up) == (["started", "started"], 0)
    assert pauses[0] == pytest.approx(pause, rel=0.1)


@pytest.mark.parametrize("status", [301, 400, 403, 404, 410])
def test_a_permanent_refusal_is_given_up_and_reported(real_harness, receiver, status):
    sender, events, pauses = deliver(real_harness, receiver, status, posts=2)

    assert (events, pauses, sender.given_up) == (["started", "rolled_back"], [], 2)
    (finding,) = [one for one in examine(real_harness.store) if one.topic == "webhooks"]
    assert f"{sender.name} refused a notice with HTTP {status}" in finding.text
