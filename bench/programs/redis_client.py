# SPDX-License-Identifier: MIT
"""Usage: redis_client.py PORT|PATH SECONDS. Prints the responses, nanoseconds, CPU time and p99."""

import importlib
import sys
import time

redis = importlib.import_module("redis")
place, seconds = sys.argv[1], float(sys.argv[2])
client = redis.Redis(unix_socket_path=place) if "/" in place else redis.Redis("127.0.0.1", place)
client.ping()
times, cpu = [time.perf_counter_ns()], time.process_time_ns()
while times[-1] - times[0] < seconds * 1e9:
    if len(client.get("key")) != 100:
        sys.exit("the value is wrong")
    times.append(time.perf_counter_ns())
latencies = sorted(after - before for before, after in zip(times, times[1:]))
print(len(latencies), times[-1] - times[0], time.process_time_ns() - cpu,
      latencies[len(latencies) * 99 // 100])
