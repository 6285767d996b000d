#!/bin/sh
# Prints the ACL line of a user who has one of the roles in roles.acl. Only the password's hash goes into it.
#
#     echo "$PASSWORD" | sh config/redis/user.sh NAME ROLE >> users.acl
set -eu

refuse() {
    echo "user.sh: $1" >&2
    exit 2
}

[ $# -eq 2 ] || refuse "give a name and a role, and the password on standard input"
case $1 in '' | default | *[!A-Za-z0-9@._-]*) refuse "a name has letters, digits and @._- and is not 'default'" ;; esac

roles=$(grep -v '^user default ' "$(dirname "$0")/roles.acl")
rules=$(printf '%s\n' "$roles" | awk -v role="$2" '$2 == role { sub(/^user [^ ]+ off /, ""); print }')
[ -n "$rules" ] || refuse "no role '$2': use one of $(printf '%s\n' "$roles" | cut -d ' ' -f 2 | xargs)"

password=$(head -n 1 | tr -d '\r\n')
[ ${#password} -ge 16 ] || refuse "the password of $1 needs at least 16 characters"
printf 'user %s on #%s %s\n' "$1" "$(printf %s "$password" | sha256sum | cut -d ' ' -f 1)" "$rules"
