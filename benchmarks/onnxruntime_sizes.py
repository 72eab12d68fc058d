"""What sizes_benchmark does, in ONNX Runtime: prints the microseconds of a call for each shape that it reads.

usage: onnxruntime_sizes.py MODEL.onnx THREADS < SHAPES
"""

import sys
import time

import numpy as np
import onnxruntime  # type: ignore[import-not-found]

options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = int(sys.argv[2]), 3
session = onnxruntime.InferenceSession(sys.argv[1], options)
for line in sys.stdin:
    feed = {session.get_inputs()[0].name: np.full([int(size) for size in line.split()], 0.5, np.float32)}
    start = time.perf_counter()
    session.run(None, feed)
    print(round((time.perf_counter() - start) * 1e6))
