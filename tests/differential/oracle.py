"""Asks real Paddle. Importing this starts Paddle, so it waits until the cache lacks an answer."""

from __future__ import annotations

import importlib
import io
import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .case import Backward, Case, Op
from .draw import CODES, Array, Draw, Skipped, describe
from .generators import Generator
from .network import Network
from .records import Entry

paddle: Any = importlib.import_module("paddle")
OLD = paddle.__version__.startswith("1.")
HAS_PIR = paddle.__version__.startswith("3.")
base: Any = importlib.import_module("paddle.fluid" if OLD else "paddle.base")
static: Any = base if OLD else paddle.static
protos: Any = importlib.import_module(base.__name__ + ".proto.framework_pb2")
PLACE = base.CPUPlace()
if not OLD:
    paddle.enable_static()


def fresh_programs(pir: bool) -> ExitStack:
    guards = ExitStack()
    if HAS_PIR and not pir:
        guards.enter_context(paddle.pir_utils.OldIrGuard())
    guards.enter_context(base.unique_name.guard())
    guards.enter_context(static.program_guard(static.Program(), static.Program()))
    guards.enter_context(static.scope_guard(base.core.Scope()))
    return guards


def tensor_entry(kind: str, name: str, array: Array, lod: Sequence[Sequence[int]]) -> Entry:
    file = io.BytesIO()
    np.save(file, array.copy(order="C"))
    levels = ",".join(" ".join(map(str, level)) for level in lod)
    return Entry(kind, f"{name} {levels}".strip(), file.getvalue())


def read(name: str) -> tuple[Array, list[list[int]]]:
    """From the scope, since a fetch loses the shape of an empty tensor."""
    tensor = static.global_scope().find_var(name).get_tensor()
    if 0 in tensor.shape():
        dtypes = {code: dtype for dtype, code in CODES.items()}
        return np.zeros(tensor.shape(), dtypes[int(tensor._dtype())]), tensor.lod()
    if not tensor._is_initialized():
        raise ValueError(f"Paddle does not write {name}")
    return np.array(tensor), tensor.lod()


def write(draw: Draw, values: dict[str, Array]) -> None:
    for name, array in values.items():
        tensor = static.global_scope().var(name).get_tensor()
        tensor.set(array.copy(order="C"), PLACE)
        tensor.set_lod(draw.lod_of(array))


def run_legacy(draw: Draw, feeds: dict[str, Array], kept: Sequence[str], steps: int) -> None:
    """Leaves the variables `kept` in the scope."""
    program = static.default_main_program().clone()
    for name in [*feeds, *kept]:
        program.global_block().var(name).persistable = True
    executor = static.Executor(PLACE)
    for _ in range(steps):
        write(draw, feeds)
        executor.run(program)


def legacy_file(program: Any, only_given: dict[int, Op] | None = None) -> bytes:
    """Without the call stacks, which hold this machine's paths, and the tables of op versions, which are large."""
    desc = protos.ProgramDesc.FromString(program.desc.serialize_to_string())
    for block in desc.blocks:
        block.vars.sort(key=lambda var: var.name)
        for index, op in enumerate(block.ops):
            given = (only_given or {}).get(index)
            op.attrs.sort(key=lambda attr: attr.name)
            for attr in list(op.attrs):
                if attr.name == "op_callstack" or (given and attr.name not in {**given.attrs, **given.tensor_attrs}):
                    op.attrs.remove(attr)
    return bytes(protos.ProgramDesc(blocks=desc.blocks, version=desc.version).SerializeToString())


def pir_file(program: Any) -> bytes:
    def without_call_stacks(node: Any) -> Any:
        if isinstance(node, list):
            return [without_call_stacks(e) for e in node if not (isinstance(e, dict) and e.get("N") == "op_callstack")]
        return {key: without_call_stacks(value) for key, value in node.items()} if isinstance(node, dict) else node

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "program.json"
        base.core.serialize_pir_program(program, str(path))
        return json.dumps(without_call_stacks(json.loads(path.read_text())), separators=(",", ":")).encode()


def append_op(block: Any, op: Op) -> None:
    try:
        proto = base.framework.OpProtoHolder.instance().get_op_proto(op.type)
    except ValueError:
        raise Skipped from None  # This release has no such op.
    required = {slot.name: [f"op{len(block.ops)}.unused.{slot.name}"] for slot in proto.outputs if not slot.dispensable}
    inputs = {slot: [block.var(name) for name in names] for slot, names in op.inputs.items()}
    dtype = next((found[0].dtype for found in inputs.values()), "float32")
    outputs = {
        slot: [block.var(name) if block.has_var(name) else block.create_var(name=name, dtype=dtype) for name in names]
        for slot, names in {**required, **op.outputs}.items()
    }
    attrs = dict(op.attrs)
    for key, names in op.tensor_attrs.items():
        attrs[key] = block.var(names) if isinstance(names, str) else [block.var(name) for name in names]
    block.append_op(type=op.type, inputs=inputs, outputs=outputs, attrs=attrs)


def append_backward(case: Case, step: Backward, feeds: dict[str, Array], state: dict[str, Array]) -> None:
    block = static.default_main_program().global_block()
    run_legacy(case, {**feeds, **state}, step.targets, 1)  # To learn the targets' shapes.
    targets, seeds = [block.var(name) for name in step.targets], []
    for target in targets:
        value, lod = read(target.name)
        name = target.name + ".gradient"
        feeds[name] = case.lod(case.tensor(value.shape, value.dtype, -1, 1), *lod)
        seeds.append(block.create_var(name=name, shape=target.shape, dtype=value.dtype, lod_level=len(lod)))
    static.gradients(targets, [block.var(name) for name in step.sources], seeds)


def answer_case(case: Case) -> list[Entry]:
    program = static.default_main_program()
    block = program.global_block()
    values: dict[str, dict[str, Array]] = {"feed": {}, "state": {}, "constant": {}}
    sources = {name for step in case.program if isinstance(step, Backward) for name in step.sources}
    for name, given in case.given.items():
        array = values[given.role][name] = given.value
        var = block.create_var(name=name, shape=array.shape, dtype=array.dtype, lod_level=len(case.lod_of(array)))
        var.persistable, var.stop_gradient = given.role == "state", name not in sources
        if given.role == "constant":
            (base.layers if OLD else paddle).assign(array, var)
    feeds, state, positions = values["feed"], values["state"], {}
    for step in case.program:
        if isinstance(step, Backward):
            append_backward(case, step, feeds, state)
        else:
            positions[len(block.ops)] = step
            append_op(block, step)

    # Paddle ignores a slot that this release lacks, and gives some inputs no gradient.
    written = {name for op in block.ops for name in op.output_arg_names}
    dense = [name for name in written if block.has_var(name) and "TENSOR" in str(block.var(name).type)]
    compared = [name for name in case.compared if name in dense]
    if not compared or (case.wants_gradient and not any(name.endswith("@GRAD") for name in written)):
        raise ValueError("the program writes nothing to compare")
    write(case, state)
    run_legacy(case, feeds, compared, case.steps)

    entries = [Entry("program", "", legacy_file(program, positions if case.strip_defaults else None))]
    for kind in ("feed", "state"):
        for name, array in values[kind].items():
            entries.append(tensor_entry(kind, name, array, case.lod_of(array)))
    for name in compared:
        entries.append(tensor_entry("final" if name in state else "fetch", name, *read(name)))
    return entries


def pir_feed(array: Array, lod: list[list[int]]) -> Any:
    if not lod:
        return array
    tensor = base.core.DenseTensor()
    tensor.set(array, PLACE)
    tensor.set_lod(lod)
    return tensor


def answer_network(generator: Generator, network: Network) -> list[Entry]:
    main, startup = static.default_main_program(), static.default_startup_program()
    if OLD:
        main.random_seed = startup.random_seed = network.seed
    else:
        paddle.seed(network.seed)
    network.paddle, network.static = paddle, static
    results = generator.function(network)
    results = list(results) if isinstance(results, (list, tuple)) else [results]
    main = static.default_main_program()  # The generator may have put another in its place.
    executor, scope = static.Executor(PLACE), static.global_scope()
    executor.run(startup)
    if network.shakes_vectors:
        vectors = sorted(var.name for var in main.global_block().all_parameters() if len(var.shape) == 1)
        write(
            network,
            {name: read(name)[0] + network.tensor(read(name)[0].shape, high=0.5, low=-0.25) for name in vectors},
        )
    names = sorted({var.name for var in main.list_vars() if var.persistable and getattr(var, "has_name", True)})
    state = {name: read(name) for name in names if scope.find_var(name) is not None}

    if generator.pir:
        feeds = {name: pir_feed(array, network.lod_of(array)) for name, array in network.feeds.items()}
        for _ in range(network.steps):
            fetched = executor.run(main, feed=dict(feeds), fetch_list=results, return_numpy=False)
        answers = {f"fetch{index}": (np.array(tensor), tensor.lod()) for index, tensor in enumerate(fetched)}
        if not any(op.name() == "pd_op.fetch" for op in main.global_block().ops):
            for index, result in enumerate(results):
                paddle._pir_ops.fetch(result, f"fetch{index}", index)
    else:
        run_legacy(network, network.feeds, [result.name for result in results], network.steps)
        answers = {result.name: read(result.name) for result in results}

    save = pir_file if generator.pir else legacy_file
    text = "\n".join(f"{name}: {describe(array, network.lod_of(array))}" for name, array in network.feeds.items())
    entries = [Entry("text", "", text.encode()), Entry("program", "", save(main))]
    if network.runs_startup:
        entries.append(Entry("startup", "", save(startup)))
    for name, array in network.feeds.items():
        entries.append(tensor_entry("feed", name, array, network.lod_of(array)))
    for name, (array, lod) in answers.items():
        entries.append(tensor_entry("fetch", name, array, lod))
    # Paddle also changes variables that only share memory with those that the ops write.
    written = state if generator.pir else {name for b in main.blocks for op in b.ops for name in op.output_arg_names}
    for name, (array, lod) in state.items():
        if not network.runs_startup:
            entries.append(tensor_entry("state", name, array, lod))
        if name in written and not np.array_equal(array, read(name)[0]):
            entries.append(tensor_entry("final", name, *read(name)))
    return entries


def answer(generator: Generator, draw: Case | Network) -> list[Entry]:
    with fresh_programs(generator.pir):
        return answer_case(draw) if isinstance(draw, Case) else answer_network(generator, draw)
