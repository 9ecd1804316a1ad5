-- SPDX-License-Identifier: MIT
-- Ends wrk's report with exact figures. With no other hook, wrk runs no Lua for a request.

function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, summary.bytes, summary.duration, latency:percentile(99), errors.status,
        errors.connect + errors.read + errors.write + errors.timeout)
end
