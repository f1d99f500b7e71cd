"""Prints the latencies of Warp's recorded launch and of a graph node, in the format of latency.cpp."""

import json
import statistics
import timeit

import warp as wp

NODE_COUNT = 1000


@wp.kernel
def increment(x: wp.array[float], amount: float):
    x[wp.tid()] = x[wp.tid()] + amount


wp.config.log_level = wp.LOG_ERROR
wp.set_device("cpu")
x = wp.zeros(1, dtype=float)
recorded = wp.launch(increment, 1, [x, 1.0], record_cmd=True)
with wp.ScopedCapture() as capture:
    for _ in range(NODE_COUNT):
        wp.launch(increment, 1, [x, 1.0])
launch = statistics.median(timeit.repeat(recorded.launch, number=20000, repeat=9)) / 20000
node = (
    statistics.median(timeit.repeat(lambda: wp.capture_launch(capture.graph), number=100, repeat=9))
    / 100
    / NODE_COUNT
)
print(json.dumps({"launch": launch * 1e6, "node": node * 1e6}))
