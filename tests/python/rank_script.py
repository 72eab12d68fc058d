"""A training script for test_ranks.py, which knows of ranks only in order to plant faults.

usage: rank_script.py MODEL [FAULT]
"""

import json
import os
import signal
import sys
import time

import fluid_scripts
import numpy as np
import scull
from scull import fluid

rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))
fault = sys.argv[2] if len(sys.argv) > 2 and rank == 1 else ""
main, startup, loss, feed = fluid_scripts.build(fluid, "one_layer" if fault == "other_program" else sys.argv[1])
program = fluid.CompiledProgram(main).with_data_parallel(loss.name) if "CPU_NUM" in os.environ else main
executor = fluid.Executor(fluid.CPUPlace())
executor.run(startup)
if rank > 0:
    tensor = fluid.global_scope().find_var(main.all_parameters()[0].name).get_tensor()
    tensor.set(np.array(tensor) + 1, fluid.CPUPlace())

losses = []
with scull.profile("timeline"):
    for step in range(8):
        if step == 5 and fault in ("killed", "stopped"):
            time.sleep(0.2)  # For the others' timelines to reach the disk.
            os.kill(os.getpid(), signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
        if step == 5 and fault == "ends_early":
            break
        if step == 5 and fault == "bad_label":
            feed["label"] += 1000
        if fault == "slow":
            time.sleep(0.2)
        losses.append(executor.run(program, feed, [loss])[0].tolist())
        if step == 3:
            fluid.io.save(main, "checkpoint/model")
            saved = fluid.io.load_program_state("checkpoint/model")

with open(f"result{rank}.json", "w") as file:
    json.dump({"losses": losses, "saved": {name: array.tolist() for name, array in saved.items()}}, file)
