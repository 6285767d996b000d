-- Compare and set: applies a list of writes only if every guard still holds.
-- ARGV: the number of guards, then each guard as (command, key's index, field, expected value),
-- then each write as (number of arguments, command, key's index, arguments...). Payloads stay opaque.
-- KEYS[1] is the hash of revisions. Returns 0, or the number of the guard that failed.

local at = 2
for guard = 1, tonumber(ARGV[1]) do
  local command, key, field, expected = ARGV[at], KEYS[tonumber(ARGV[at + 1])], ARGV[at + 2], ARGV[at + 3]
  local found
  if command == 'HGET' then found = redis.call('HGET', key, field) else found = redis.call('GET', key) end
  if (found or '') ~= expected then return guard end
  at = at + 4
end

-- A script cannot undo a write, so the ACL is asked about all of them first. The demo's stand-in has no ACL.
local writes = {}
while at <= #ARGV do
  local count = tonumber(ARGV[at])
  local write = {ARGV[at + 1], KEYS[tonumber(ARGV[at + 2])], unpack(ARGV, at + 3, at + 2 + count)}
  if redis.acl_check_cmd and not redis.acl_check_cmd(unpack(write)) then
    return redis.error_reply('NOPERM no permission to run ' .. write[1] .. ' on ' .. write[2])
  end
  writes[#writes + 1] = write
  at = at + 3 + count
end

-- Redis lets a script finish on a full server if its first write needs no memory.
-- So a rollback always gets through, and a commit is never cut in half.
redis.call('HDEL', KEYS[1], '')

for _, write in ipairs(writes) do
  redis.call(unpack(write))
end
return 0
