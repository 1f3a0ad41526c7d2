-- Applies one batch if the caller is still the only writer. It knows no rule.
-- KEYS: leader, progress, events, then the key of each write.
-- ARGV: lease token, log head, request cursor, number of events, the events,
--       then for each write its command, its number of arguments, and those.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 'lease' end
local head = tonumber(ARGV[2])
if redis.call('XLEN', KEYS[3]) ~= head then return 'head' end
if (redis.call('HGET', KEYS[2], 'cursor') or '0-0') ~= ARGV[3] then return 'cursor' end

-- A write that changes nothing. Once a script has written, a full server lets it finish, so the
-- batch that meets maxmemory is kept, and the projector need not fold the log again.
redis.call('PERSIST', KEYS[2])

local count = tonumber(ARGV[4])
for n = 1, count do
  redis.call('XADD', KEYS[3], string.format('%d-0', head + n), 'e', ARGV[4 + n])
end

-- Lua cannot unpack many more. It is even, as only a list of members or pairs is ever so long.
local MOST_WORDS = 4000

local at = 5 + count
for k = 4, #KEYS do
  local command, last = ARGV[at], at + 1 + ARGV[at + 1]
  -- A client chooses its inbox, so a bad one must not stop the batch.
  local call = command == 'RPUSH' and redis.pcall or redis.call
  at = at + 2
  while last - at >= MOST_WORDS do
    call(command, KEYS[k], unpack(ARGV, at, at + MOST_WORDS - 1))
    at = at + MOST_WORDS
  end
  call(command, KEYS[k], unpack(ARGV, at, last))
  at = last + 1
end
return 'ok'
