-- Files ids, and forgets the oldest beyond a cap. KEYS: the hash, and the list of its fields in order of age.
-- ARGV: the cap, then for each id its common field, its owner's own field, and its value.
-- A value is '-' or '+' (other owners use this id too), 8 bytes for the owner, and a request id.

for at = 2, #ARGV, 3 do
  local field, value = ARGV[at], ARGV[at + 2]
  local found = redis.call('HGET', KEYS[1], field)
  if found and string.sub(found, 2, 9) ~= string.sub(value, 2, 9) then
    redis.call('HSET', KEYS[1], field, '+' .. string.sub(found, 2))
    field = ARGV[at + 1]
  elseif found then
    value = string.sub(found, 1, 1) .. string.sub(value, 2)
  end
  if redis.call('HSET', KEYS[1], field, value) == 1 then redis.call('RPUSH', KEYS[2], field) end
end

-- In steps, so that a lowered cap does not stall Redis.
for _ = 1, math.min(redis.call('LLEN', KEYS[2]) - tonumber(ARGV[1]), #ARGV) do
  redis.call('HDEL', KEYS[1], redis.call('LPOP', KEYS[2]))
end
