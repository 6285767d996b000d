"""The aliases that were in the same file as a version, when it was applied."""

from collections.abc import Collection

from litecanary.common.serialization import Stored, encode
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.store import Store


class VersionOwners(Stored, kw_only=True):
    aliases: list[str]


def applied_with(store: Store, version: str) -> set[str]:
    owners = store.field(keys.OWNERS, version, VersionOwners)
    return set(owners.aliases) if owners else set()


def add_owners(commit: Commit, store: Store, version: str, aliases: Collection[str]) -> bool:
    """Whether any is new."""
    known = applied_with(store, version)
    if known.issuperset(aliases):
        return False
    commit.write("HSET", keys.OWNERS, version, encode(VersionOwners(aliases=sorted(known.union(aliases)))))
    return True
