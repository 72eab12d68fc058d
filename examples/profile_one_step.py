"""Profiles one training step of one layer, as fluid scripts do. With `paddle` for `scull`, Paddle 1.8 runs it."""

import numpy as np
from scull import fluid
from scull.fluid import profiler

main, startup = fluid.Program(), fluid.Program()
startup.random_seed = 1
with fluid.program_guard(main, startup):
    loss = fluid.layers.mean(fluid.layers.fc(fluid.layers.data("X", shape=[1]), size=10))
    fluid.optimizer.SGD(learning_rate=0.01).minimize(loss)

executor = fluid.Executor(fluid.CUDAPlace(0) if fluid.is_compiled_with_cuda() else fluid.CPUPlace())
executor.run(startup)
compiled = fluid.CompiledProgram(main).with_data_parallel(loss_name=loss.name)

with profiler.profiler("All", "total", "profile/test"):
    executor.run(compiled, feed={"X": np.ones((10, 1), "float32")}, fetch_list=[loss])
