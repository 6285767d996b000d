#!/bin/sh
# Starts the Redis of docker-compose.yml: three users from the environment, and whoever is in people.acl.
set -eu

here=$(dirname "$0")
users=$(mktemp)
{
    grep '^user default ' "$here/roles.acl"
    printf %s "$REDIS_GATEWAY_PASSWORD" | sh "$here/user.sh" gateway gateway
    printf %s "$REDIS_CONTROLLER_PASSWORD" | sh "$here/user.sh" controller controller
    printf %s "$REDIS_ADMIN_PASSWORD" | sh "$here/user.sh" admin admin
    [ ! -f "$here/people.acl" ] || cat "$here/people.acl"
} > "$users"

exec redis-server "$here/redis.conf" --aclfile "$users" "$@"
