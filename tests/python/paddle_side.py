"""What real Paddle does for the tests.

usage: PADDLE_PYTHON paddle_side.py answers SCULL_PYTHON    with Paddle 1.8.5, rewrites ../data/fluid_answers.json
       PADDLE_PYTHON paddle_side.py COMMAND FOLDER          for test_with_paddle.py
"""

import inspect
import json
import pickle
import subprocess
import sys
from pathlib import Path

import fluid_layers
import fluid_scripts
import numpy as np

ANSWERS = Path(__file__).resolve().parent.parent / "data/fluid_answers.json"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return ", ".join(p.name if p.default is p.empty else f"{p.name}={p.default}" for p in parameters)


def signatures(fluid):
    """Of every name that both may have, and of the methods that scripts call."""
    found = {}
    modules = "layers nets io initializer regularizer clip optimizer backward profiler unique_name metrics".split()
    methods = "Executor.run CompiledProgram.with_data_parallel Program.clone DataFeeder.feed optimizer.SGD.minimize"
    paths = [f"{module}.{name}" for module in modules for name in getattr(fluid, module).__all__]
    for path in [*fluid.__all__, *paths, *methods.split()]:
        try:
            found[path] = signature(eval("fluid." + path))
        except (AttributeError, TypeError, ValueError):
            continue  # A module, or a class from C++.
    del found["io.DataLoader"]  # scull has only its from_generator.
    return found


def write_answers():
    from paddle import fluid

    ours = subprocess.check_output([sys.argv[2], __file__, "names"], text=True).split()
    answers = {
        "signatures": {path: text for path, text in signatures(fluid).items() if path in ours},
        "models": {name: fluid_scripts.train(fluid, name) for name in fluid_scripts.MODELS},
        "places": {name: fluid_scripts.train_on_places(fluid, name) for name in fluid_scripts.ON_PLACES},
        "layers": {call: fluid_layers.evaluate(fluid, call) for call in fluid_layers.CALLS},
    }
    lines = (",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in part.items()) for part in answers.values())
    ANSWERS.write_text("{" + ",\n".join(f'"{key}": {{\n{text}\n}}' for key, text in zip(answers, lines)) + "}\n")


def print_names():
    from scull import fluid

    print(*signatures(fluid))


def predict(folder, optimizes):
    """Runs the model in FOLDER through any release's predictor, on feed.npz."""
    import paddle

    files = [f"{folder}/model.pdmodel", f"{folder}/model.pdiparams"]
    feed = np.load(f"{folder}/feed.npz")
    if paddle.__version__.startswith("1."):
        config = paddle.fluid.core.AnalysisConfig(*files)
        config.switch_ir_optim(optimizes)
        config.switch_use_feed_fetch_ops(False)
        predictor = paddle.fluid.core.create_paddle_predictor(config)
        get_input, get_output, run = predictor.get_input_tensor, predictor.get_output_tensor, predictor.zero_copy_run
    else:
        config = paddle.inference.Config(*files)
        config.switch_ir_optim(optimizes)
        predictor = paddle.inference.create_predictor(config)
        get_input, get_output, run = predictor.get_input_handle, predictor.get_output_handle, predictor.run
    for name in predictor.get_input_names():
        get_input(name).copy_from_cpu(feed[name])
        if f"{name}.lod0" in feed:
            get_input(name).set_lod([feed[f"{name}.lod0"].tolist()])
    run()
    return get_output(predictor.get_output_names()[0]).copy_to_cpu()


def predict_all(root):
    for folder in Path(root).iterdir():
        np.save(folder / "paddle.npy", np.stack([predict(folder, optimizes) for optimizes in (False, True)]))


def resume_all(root):
    """Goes on training from each of scull's ways to save, and with scull's own program, and saves in turn."""
    from paddle import fluid

    executor = fluid.Executor(fluid.CPUPlace())
    for folder in Path(root).iterdir():
        main, startup, loss, feed = fluid_scripts.build(fluid, folder.name)
        theirs = fluid.Program.parse_from_string((folder / "all.pdmodel").read_bytes())
        losses = []
        for program, way in ((theirs, "files"), (main, "files"), (main, "combined"), (main, "pickles")):
            with fluid.scope_guard(fluid.Scope()):
                executor.run(startup)
                if way == "pickles":
                    fluid.load(main, str(folder / "all"), executor)
                else:
                    filename = "combined" if way == "combined" else None
                    fluid.io.load_persistables(executor, str(folder / "files"), main, filename)
                losses.append([executor.run(program, feed, [loss.name])[0].item() for _ in range(2)])
                fluid.save(main, str(folder / "paddle"))
                fluid.io.save_persistables(executor, str(folder / "paddle_files"), main)
        np.save(folder / "paddle.npy", losses)


def run_layers(root):
    """Runs scull's programs for each call of a layer."""
    from paddle import fluid

    answers = json.loads(ANSWERS.read_text())["layers"]
    for index, call in enumerate(fluid_layers.CALLS):
        main, startup, *names = pickle.loads(Path(root, str(index)).read_bytes())
        print(call, file=sys.stderr, flush=True)
        programs = map(fluid.Program.parse_from_string, (main, startup))
        values = fluid_layers.run(fluid, *programs, fluid_layers.build(fluid, call)[2], *names)
        fluid_layers.check(values, answers[call]["values"], call)


if __name__ == "__main__":
    if sys.argv[1] in ("answers", "names"):
        write_answers() if sys.argv[1] == "answers" else print_names()
    else:
        {"predict": predict_all, "resume": resume_all, "layers": run_layers}[sys.argv[1]](sys.argv[2])
