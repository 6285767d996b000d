-- Moves a value of the wrong type out of one of our keys, and fills the key anew in the same step.
-- KEYS: the key, then the names to try for the value. ARGV: our type, then the fields and values of the new hash.
-- Returns the value's new name, or nothing if the key is sound.

local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'none' or kind == ARGV[1] then return false end

for index = 2, #KEYS do
  if redis.call('RENAMENX', KEYS[1], KEYS[index]) == 1 then
    for at = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1]) end
    return KEYS[index]
  end
end
return false
