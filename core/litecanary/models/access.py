"""What each role of an API token may do. The roles are those of config/redis/roles.acl."""

from enum import StrEnum


class Permission(StrEnum):
    READ = "read"
    APPROVE = "approve"
    RELEASE = "release"  # send commands and feedback, publish records, trace and evaluate
    OVERRIDE = "override"  # roll back, pause and pin while no controller leads
    CAPTURE = "capture"  # read and erase captured requests
    ADMINISTER = "administer"


class Role(StrEnum):
    VIEWER = "viewer"
    APPROVER = "approver"
    RELEASE_MANAGER = "release-manager"
    EVALUATOR = "evaluator"
    ON_CALL = "on-call"
    ADMIN = "admin"


PERMISSIONS = {
    Role.VIEWER: {Permission.READ},
    Role.APPROVER: {Permission.READ, Permission.APPROVE},
    Role.RELEASE_MANAGER: {Permission.READ, Permission.RELEASE},
    Role.EVALUATOR: {Permission.READ, Permission.RELEASE, Permission.CAPTURE},
    Role.ON_CALL: {Permission.READ, Permission.RELEASE, Permission.OVERRIDE},
    Role.ADMIN: set(Permission),
}


def roles_with(permission: Permission) -> list[Role]:
    return [role for role in Role if permission in PERMISSIONS[role]]
