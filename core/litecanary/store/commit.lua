-- Compare and set: applies a list of writes only if every guard still holds.
-- ARGV: a read command for each key, the number of guards, each guard as (command, key's index, field, expected
-- value), then each write as (number of arguments, command, key's index, arguments...). Payloads stay opaque.
-- KEYS[1] is the hash of revisions. A key with no read command is auxiliary: a write to it may fail alone.
-- Returns the number of the guard that failed, or 0 and then the number and the error of each write that failed.

local at = #KEYS + 2
for guard = 1, tonumber(ARGV[#KEYS + 1]) do
  local command, key, field, expected = ARGV[at], KEYS[tonumber(ARGV[at + 1])], ARGV[at + 2], ARGV[at + 3]
  local found
  if command == 'HGET' then found = redis.call('HGET', key, field) else found = redis.call('GET', key) end
  if (found or '') ~= expected then return {guard} end
  at = at + 4
end

-- A script cannot undo a write, so the ACL is asked about all of them first. The demo's stand-in has no ACL.
local writes, auxiliary = {}, {}
while at <= #ARGV do
  local count, index = tonumber(ARGV[at]), tonumber(ARGV[at + 2])
  local write = {ARGV[at + 1], KEYS[index], unpack(ARGV, at + 3, at + 2 + count)}
  writes[#writes + 1] = write
  auxiliary[#writes] = ARGV[index] == ''
  if not auxiliary[#writes] and redis.acl_check_cmd and not redis.acl_check_cmd(unpack(write)) then
    return redis.error_reply('NOPERM no permission to run ' .. write[1] .. ' on ' .. write[2])
  end
  at = at + 3 + count
end

-- For the same reason a key of the wrong type must stop the script now, at a read.
for index, key in ipairs(KEYS) do
  if ARGV[index] ~= '' then redis.call(ARGV[index], key) end
end

-- Redis lets a script finish on a full server if its first write needs no memory.
-- So a rollback always gets through, and a commit is never cut in half.
redis.call('HDEL', KEYS[1], '')

local result = {0}
for number, write in ipairs(writes) do
  if auxiliary[number] then
    local reply = redis.pcall(unpack(write))
    if type(reply) == 'table' and reply.err then
      result[#result + 1] = number
      result[#result + 1] = reply.err
    end
  else
    redis.call(unpack(write))
  end
end
return result
