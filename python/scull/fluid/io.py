"""Saves and loads variables and models, in Paddle's files. Each file appears whole or not at all."""

from __future__ import annotations

import contextlib
import os
import time
import warnings
from typing import Any, Callable, Iterable, Mapping, Sequence, Union

import numpy as np

from .. import _core
from .._feeds import Array, as_feed
from .._unsupported import missing_names, refuse
from ..reader import (
    batch,
    buffered,
    cache,
    chain,
    compose,
    firstn,
    map_readers,
    multiprocess_reader,
    shuffle,
    xmap_readers,
)
from ._layer import Layer
from ._operator import Operator
from ._program import Program
from ._variable import Parameter, Variable, as_list, name_of
from .compiler import CompiledProgram
from .core import VarType, _numpy_name
from .executor import Executor, global_scope
from .framework import default_main_program, program_guard
from .reader import DataLoader, PyReader

__all__ = [
    "DataLoader",
    "PyReader",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "is_parameter",
    "is_persistable",
    "load",
    "load_inference_model",
    "load_params",
    "load_persistables",
    "load_program_state",
    "load_vars",
    "map_readers",
    "multiprocess_reader",
    "save",
    "save_inference_model",
    "save_params",
    "save_persistables",
    "save_vars",
    "set_program_state",
    "shuffle",
    "xmap_readers",
]

_Path = Union[str, "os.PathLike[str]"]
_Filter = Callable[[Variable], bool]


def is_parameter(var: Variable) -> bool:
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    return var.persistable and var.type not in (VarType.FEED_MINIBATCH, VarType.FETCH_LIST, VarType.READER, VarType.RAW)


def _program(given: Program | CompiledProgram | None) -> Program:
    program = given._program if isinstance(given, CompiledProgram) else given or default_main_program()
    if not isinstance(program, Program):
        raise TypeError(f"main_program must be a Program, not {type(program).__name__}")
    return program


def _chosen(program: Program | None, variables: Iterable[Variable] | None, predicate: _Filter | None) -> list[Variable]:
    if variables is None:
        variables = filter(predicate, _program(program).list_vars())
    # A combined file is in the order of the names' bytes, which for UTF-8 is that of their characters.
    return [variable for _, variable in sorted({variable.name: variable for variable in variables}.items())]


def _file(folder: _Path, name: str) -> bytes:
    return os.fsencode(os.path.join(folder, name))


def _own_file(folder: _Path, variable: Variable) -> bytes:
    if os.path.isabs(variable.name) or ".." in variable.name.split("/"):
        raise ValueError(
            f"the file of {variable.name!r} would lie outside {os.fspath(folder)}; give a filename for all"
        )
    return _file(folder, variable.name)


def _names_with_values(variables: Iterable[Variable]) -> list[str]:
    names = [variable.name for variable in variables]
    for name in names:
        if global_scope().find_var(name) is None:
            raise _core.Error(f"{name!r} has no value to save; run the startup program, or load it, first")
    return names


def _files_of(variables: list[Variable], folder: _Path, filename: str | None) -> list[_core.SavedFile]:
    names = _names_with_values(variables)
    if filename is not None:
        return [(_file(folder, filename), names, False, b"")]
    return [(_own_file(folder, variable), [variable.name], False, b"") for variable in variables]


def _load(variables: Iterable[Variable], path: bytes, scope: _core.Scope | None = None) -> None:
    """Raises for any of the variables that the file lacks."""
    declared = [(*variable._data()[:5], True, False) for variable in variables]
    # A variable that no op reads would be optional.
    reader: _core.OpData = ("sum", {"X": [data[0] for data in declared]}, {}, {})
    (scope or global_scope()._native).load(([(-1, declared, [reader])], 0), path)


_FLAWS = ("", "an infinity", "a NaN")


def _flaw(array: Array) -> int:
    return 0 if np.isfinite(array).all() else 2 if np.isnan(array).any() else 1


def _flaws_in(file: _core.SavedFile, variables: Mapping[str, Variable]) -> dict[str, int]:
    """Of the values in the file that a save would replace. One of another model has none."""
    path, names, is_pickle, _ = file
    try:
        if is_pickle:
            return {name: _flaw(array) for name, array in _core.read_arrays(path).items()}
        scope = _core.Scope()
        _load([variables[name] for name in names], path, scope)
        return {name: _flaw(scope.get(name)[0]) for name in names}
    except _core.Error:
        return {}


def _require_no_worse(files: list[_core.SavedFile], variables: Mapping[str, Variable]) -> None:
    """What was infinite when it was last saved, such as a mask, may stay so."""
    if not any(names and os.path.isfile(path) for path, names, _, _ in files):
        return
    for file in files:
        flaws = {name: _flaw(global_scope()._native.get(name)[0]) for name in file[1]}
        saved = _flaws_in(file, variables) if any(flaws.values()) else {}
        for name, flaw in flaws.items():
            if flaw > saved.get(name, 0):
                raise _core.Error(
                    f"{os.fsdecode(file[0])}: is not replaced, since {name!r} now holds {_FLAWS[flaw]}; load it again "
                    "and check the data and the learning rate, or save to another path"
                )


def _save(files: list[_core.SavedFile], folder: _Path, variables: Iterable[Variable]) -> None:
    """Processes take turns in a folder, so that the files there are all of one save."""
    paths = [path for path, _, _, _ in files]
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise ValueError(f"the program and parameters would both be saved as {os.fsdecode(twice)}; rename one")

    def write() -> None:
        _require_no_worse(files, {variable.name: variable for variable in variables})
        global_scope()._native.save(files)

    if not files or not _core.is_first_rank():
        global_scope()._native.save(files)  # It waits for rank 0.
        return
    with contextlib.suppress(OSError):  # The save says what is wrong.
        os.makedirs(folder, exist_ok=True)
    while not _core.call_with_claim(_file(folder, ".scull-save"), write):
        time.sleep(0.01)


def save_vars(
    executor: Executor,
    dirname: _Path,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: _Filter | None = None,
    filename: str | None = None,
) -> None:
    """Saves from the global scope: a file for each variable, or with a `filename` one for all."""
    variables = _chosen(main_program, vars, predicate)
    _save(_files_of(variables, dirname, filename), dirname, variables)


def load_vars(
    executor: Executor,
    dirname: _Path,
    main_program: Program | None = None,
    vars: Sequence[Variable] | None = None,
    predicate: _Filter | None = None,
    filename: str | None = None,
) -> None:
    """Loads into the global scope. Each variable must have its declared type and shape."""
    variables = _chosen(main_program, vars, predicate)
    if variables:
        _load(variables, os.fsencode(dirname) if filename is None else _file(dirname, filename))


def _parameters(program: Program | None) -> list[Variable]:
    parameters = _chosen(program, None, is_parameter)
    if not parameters and _chosen(program, None, is_persistable):
        raise ValueError(
            "none of the program's persistable variables is marked as a parameter, so no weight would be saved or "
            "loaded; use save_persistables and load_persistables"
        )
    return parameters


def save_params(
    executor: Executor, dirname: _Path, main_program: Program | None = None, filename: str | None = None
) -> None:
    save_vars(executor, dirname, vars=_parameters(main_program), filename=filename)


def load_params(
    executor: Executor, dirname: _Path, main_program: Program | None = None, filename: str | None = None
) -> None:
    load_vars(executor, dirname, vars=_parameters(main_program), filename=filename)


def save_persistables(
    executor: Executor, dirname: _Path, main_program: Program | None = None, filename: str | None = None
) -> None:
    """The parameters and the optimizer's state."""
    save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_persistables(
    executor: Executor, dirname: _Path, main_program: Program | None = None, filename: str | None = None
) -> None:
    load_vars(executor, dirname, main_program, None, is_persistable, filename)


def _for_inference(program: Program, feeds: list[str], targets: list[str]) -> tuple[Program, list[str]]:
    program = program.clone(for_test=True)
    for name in feeds + targets:
        program.global_block().var(name)
    # As in Paddle, an op of its own gives each result, so that no fusion in a predictor removes it.
    with program_guard(program):
        results = [program.global_block().var(name) for name in targets]
        for index, result in enumerate(results):
            if result.dtype != VarType.BOOL:
                layer = Layer("scale", f"save_infer_model/scale_{index}")
                targets[index] = layer.op("scale", {"X": result}, scale=1.0, bias=0.0, bias_after_scale=True).name
    program = program._pruned(feeds, targets)
    block = program.global_block()
    used = {name for each in program.blocks for op in each.ops for name in op.input_arg_names + op.output_arg_names}
    block.vars = {name: variable for name, variable in block.vars.items() if name in used.union(feeds, targets)}
    unfed = [name for name, variable in block.vars.items() if variable.is_data and name not in feeds]
    if unfed:
        raise ValueError(f"the target_vars depend on {unfed}; add each to feeded_var_names, or save other targets")
    for op in (op for each in program.blocks for op in each.ops):
        op._attrs.pop("op_role_var", None)

    block.create_var(name="feed", type=VarType.FEED_MINIBATCH, persistable=True)
    block.create_var(name="fetch", type=VarType.FETCH_LIST, persistable=True)
    block.ops[:0] = [Operator(block, ("feed", {"X": ["feed"]}, {"Out": [n]}, {"col": i})) for i, n in enumerate(feeds)]
    block.ops += [Operator(block, ("fetch", {"X": [n]}, {"Out": ["fetch"]}, {"col": i})) for i, n in enumerate(targets)]
    return program, targets


def save_inference_model(
    dirname: _Path,
    feeded_var_names: str | Sequence[str],
    target_vars: Variable | Sequence[Variable],
    executor: Executor,
    main_program: Program | None = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
) -> list[str]:
    """Saves what leads from the feeds to the targets, set for testing. Returns the names of its results."""
    refuse("save_inference_model", "leave it True", export_for_deployment=not export_for_deployment)
    feeds, targets = ([name_of(item) for item in as_list(items)] for items in (feeded_var_names, target_vars))
    if not targets:
        raise ValueError("save_inference_model needs at least one of target_vars")
    program, results = _for_inference(_program(main_program), feeds, targets)
    variables = _chosen(program, None, is_persistable)
    files = [] if program_only else _files_of(variables, dirname, params_filename and os.path.basename(params_filename))
    model_file = _file(dirname, os.path.basename(model_filename or "__model__"))
    _save([*files, (model_file, [], False, program.desc.serialize_to_string())], dirname, variables)
    return results


def load_inference_model(
    dirname: _Path,
    executor: Executor,
    model_filename: str | None = None,
    params_filename: str | None = None,
    pserver_endpoints: None = None,
) -> list[Any]:
    """Returns the program, the names of its feeds, and its results. The parameters go into the global scope."""
    refuse("load_inference_model", pserver_endpoints=pserver_endpoints)
    file = _file(dirname, os.path.basename(model_filename or "__model__"))
    data = _core.read_program(file)
    program = Program._from_data(data)
    program._loaded_from = os.path.abspath(file)
    if any(map(is_persistable, program.list_vars())):
        path = os.fsencode(dirname) if params_filename is None else _file(dirname, os.path.basename(params_filename))
        global_scope()._native.load(data, path)
    return [program, *_ends_of(program)]


def _ends_of(program: Program) -> tuple[list[str], list[Variable]]:
    """The names of a loaded model's feeds, and its results."""
    block = program.global_block()

    def by_column(op_type: str) -> list[Operator]:
        return sorted((op for op in block.ops if op.type == op_type), key=lambda op: int(op.attr("col")))

    feeds = [op.output("Out")[0] for op in by_column("feed")]
    return feeds, [block.var(op.input("X")[0]) for op in by_column("fetch")]


def save(program: Program, model_path: _Path) -> None:
    """Writes `model_path` with three endings: .pdparams, .pdopt for the other persistable variables, and .pdmodel."""
    prefix = os.fsencode(model_path)
    if not os.path.basename(prefix):
        raise ValueError(f"{os.fspath(model_path)!r} names a folder; give the start of the files' names too")
    variables = _chosen(program, None, is_persistable)
    files: list[_core.SavedFile] = [
        (prefix + ending, _names_with_values(each for each in variables if is_parameter(each) == wanted), True, b"")
        for ending, wanted in ((b".pdopt", False), (b".pdparams", True))
    ]
    if _program(program)._json is None:
        files.append((prefix + b".pdmodel", [], False, _program(program).desc.serialize_to_string()))
    _save(files, os.path.dirname(os.fspath(model_path)), variables)


def _prefix(model_path: _Path) -> str:
    prefix, ending = os.path.splitext(os.fspath(model_path))
    return prefix if ending in (".pdparams", ".pdopt", ".pdmodel") else os.fspath(model_path)


def load(
    program: Program, model_path: _Path, executor: Executor | None = None, var_list: Sequence[Variable] | None = None
) -> None:
    """Loads what `save` wrote, without running the pickles. Also takes a folder or a file from `save_vars`."""
    pickled = _prefix(model_path) + ".pdparams"
    path = model_path if os.path.exists(model_path) and not os.path.exists(pickled) else pickled
    _load(_chosen(program, var_list, is_persistable), os.fsencode(path))


def load_program_state(model_path: _Path, var_list: Sequence[Variable] | None = None) -> dict[str, Array]:
    """The arrays that `save` wrote, by name."""
    prefix = _prefix(model_path)
    arrays = _core.read_arrays(os.fsencode(prefix + ".pdparams"))
    if os.path.exists(prefix + ".pdopt"):
        arrays.update(_core.read_arrays(os.fsencode(prefix + ".pdopt")))
    return arrays if var_list is None else {variable.name: arrays[variable.name] for variable in var_list}


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Sets those of the program's persistable variables that `state_dict` has."""
    values = {}
    for variable in _chosen(program, None, lambda var: is_persistable(var) and var.name in state_dict):
        dtype = _numpy_name(variable.dtype)
        value = values[variable.name] = as_feed(variable.name, state_dict[variable.name], dtype)
        if (value.rows.shape, value.rows.dtype.name) != (variable.shape, dtype):
            raise ValueError(
                f"the state of {variable.name!r} is {value.rows.dtype} {value.rows.shape}, but the program declares "
                f"{dtype} {variable.shape}; leave it out, or use the state that was saved with this program"
            )
    unused = [name for name in state_dict if name not in values and not name.startswith("@")]
    if unused and not values:
        raise ValueError(
            f"the program has none of the state's variables, such as {unused[0]!r}; build it under "
            "unique_name.guard(), or rename the keys"
        )
    if unused:
        warnings.warn(f"the program has no persistable variables {unused}, so those are not set", stacklevel=2)
    for name, value in values.items():
        global_scope()._native.set(name, value)


__getattr__ = missing_names(__name__)
