"""A Redis whose users have the shipped roles."""

import subprocess
from pathlib import Path

CONFIG = Path(__file__).parents[2] / "config" / "redis"
ROLES = ("gateway", "controller", "viewer", "approver", "release-manager", "evaluator", "on-call", "admin")


def password(user):
    return f"s3cret-of-{user}-0123456789"


def user_line(name, role, secret=None):
    command = ["sh", CONFIG / "user.sh", name, role]
    return subprocess.run(command, input=secret or password(name), capture_output=True, text=True)


def users_file(folder):
    """A user named after each role, and `root`, who sets the scene."""
    default = (CONFIG / "roles.acl").read_text().splitlines()[0]
    lines = [f"{default}\n", f"user root on >{password('root')} ~* &* +@all\n"]
    (folder / "users.acl").write_text("".join(lines + [user_line(role, role).stdout for role in ROLES]))
    return folder / "users.acl"


def login(url, user):
    return url.replace("://", f"://{user}:{password(user)}@")
