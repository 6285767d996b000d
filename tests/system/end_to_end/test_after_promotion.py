"""The day after a promotion, through the real proxy, controller, Redis, CLI and SDKs."""

from tests.support.installation import PATIENT, blocking
from tests.support.sdk_clients import ask
from tests.support.servers import eventually


def rolled_back(status):
    return status["phase"] == "rolled_back"


def test_a_promoted_version_that_starts_to_fail_is_rolled_back_and_no_client_sees_an_error(system):
    wide = {"margin": 0.5}
    checks = {"errors": wide, "refusals": wide, "malformed": wide, "behaviour": "off", "latency": "off"}
    policy = {"stages": [50, 100], "min_stage_time": 0.5, "min_stage_requests": 10}
    system.start("relapsing", "relapsing-v2", {**policy, "checks": {**checks, "cost": "off"}})
    application = system.application("relapsing", feedback=False)
    with application.busy(users=4):
        assert system.ending("relapsing")["phase"] == "promoted"
        status = system.status_once("relapsing", lambda status: status["health"]["provider_models"])
        assert status["provider_models"] == {"baseline": ["relapsing"], "candidate": ["relapsing-v2"]}
        system.provider.script({"relapsing-v2": {"error_rate": 0.62}})
        status = system.status_once("relapsing", rolled_back)

    assert (status["serving"], blocking(status), application.errors) == ("relapsing", ["errors"], 0)
    assert "after its promotion" in status["reason"]
    eventually(lambda: {ask(system, model="relapsing").version for _ in range(8)} == {"relapsing"})


def test_labels_that_come_after_the_promotion_take_it_back(system):
    system.start("belated", "belated-v2", PATIENT)
    replies = [ask(system, model="belated") for _ in range(80)]
    system.litecanary("promote", "belated", "--reason", "nobody has complained")

    application = system.application("belated", feedback=False)
    with application.busy(users=2):
        for reply in replies:
            assert system.feedback(reply.request_id, reply.version == "belated").status_code == 200
        status = system.status_once("belated", rolled_back)

    assert (status["serving"], blocking(status), application.errors) == ("belated", ["quality"], 0)
