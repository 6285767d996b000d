"""A team with its own Redis users, around a real controller."""

import re
from contextlib import contextmanager
from itertools import product

from litecanary.store import Connection

READER = ["%R~{litecanary}:*", "+@read", "+@connection", "+acl|whoami", "+cluster|slots"]
PUBLISHER = [*READER, "(+hsetnx ~{litecanary}:records:*)", "(+xadd ~{litecanary}:commands)"]
APPROVER = [*PUBLISHER, "(+hsetnx ~{litecanary}:approvals*)"]
USERS = {"ci": PUBLISHER, "author": APPROVER, "reviewer": APPROVER, "lead": APPROVER}

# How many of 400 examples the candidate gets wrong, where the baseline gets none.
LOSSES = {"PASS": 0, "INCONCLUSIVE": 12, "BLOCK": 80}
EXIT_CODES = {"PASS": 0, "INCONCLUSIVE": 3, "BLOCK": 1}


@contextmanager
def logins(url):
    """Each user's Redis URL."""
    # Each node of a Cluster has its own users. The URL names those that do not hold our keys.
    scheme, _, hosts = url.partition("://")
    others = [f"redis://{host}" for host in hosts.split(",")] if scheme == "redis+cluster" else []
    nodes = list(map(Connection, [url, *others]))
    for node, (name, rules) in product(nodes, USERS.items()):
        node.call("ACL SETUSER", name, "reset", "on", ">secret", *rules)
    yield {name: url.replace("://", f"://{name}:secret@") for name in USERS}
    for node in nodes:
        node.call("ACL DELUSER", *USERS)


class ReleaseTeam:
    def __init__(self, harness, cli, folder, urls):
        self.harness, self.cli, self.folder, self.urls = harness, cli, folder, urls
        self.configure(require_gate=True, approvers=["lead", "author"])

    def configure(self, **settings):
        self.harness.apply(aliases={"support": settings})

    def run(self, user, *arguments, code=0):
        return self.cli(*arguments, code=code, redis=self.urls[user])

    def results(self, verdict):
        """Two tables, as another tool would leave them."""
        paths = self.folder / "baseline.csv", self.folder / "candidate.csv"
        for path, wrong in zip(paths, (0, LOSSES[verdict]), strict=True):
            path.write_text("id,score\n" + "".join(f"q{n},{int(n >= wrong)}\n" for n in range(400)))
        return paths

    def publish(self, verdict, *options, candidate="support-v2"):
        """The new record's hash."""
        self.harness.worker.report()
        names = "--alias", "support", "--candidate-version", candidate, "--author", "author"
        arguments = "gate", *self.results(verdict), "--publish", *names, *options
        printed = self.run("ci", *arguments, code=EXIT_CODES[verdict])
        return re.search(rf"record (\w+): {verdict}", printed)[1]

    def approve(self, user, record, code=0):
        return self.run(user, "approve", "support", record, "--reason", "read the losses", code=code)

    def waive(self, user, record, *, check="overall", expires="1h", code=0):
        terms = "--check", check, "--owner", "billing team", "--expires", expires, "--reason", "model retires"
        return self.run(user, "waive", "support", record, *terms, code=code)

    def start(self, candidate="support-v2", **fields):
        """A raw XADD, and the controller's reply."""
        return self.harness.command("start", candidate=candidate, **fields)

    def refusal(self, candidate="support-v2", **fields):
        reply = self.start(candidate, **fields)
        assert not reply.ok
        assert self.harness.route().candidate is None
        return reply.message

    def admission(self, **fields):
        reply = self.start(**fields)
        assert reply.ok, reply.message
        return next(self.harness.store.history("support")).rollout.admission
