"""paddle.static, of Paddle 2 and 3. docs/static.md says what it covers."""

from __future__ import annotations

from typing import Any, Sequence

from .. import fluid
from .._unsupported import missing_names
from ..fluid import (
    BuildStrategy,
    CompiledProgram,
    ExecutionStrategy,
    Executor,
    Program,
    Scope,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    load,
    load_program_state,
    name_scope,
    program_guard,
    scope_guard,
    set_program_state,
)
from ..fluid.backward import append_backward
from ..fluid.layers import accuracy, auc
from . import io, nn
from ._building import follow_paddle_2
from .io import (
    deserialize_persistables,
    deserialize_program,
    load_from_file,
    load_inference_model,
    normalize_program,
    save,
    save_inference_model,
    save_to_file,
    serialize_persistables,
    serialize_program,
)

__all__ = [
    "BuildStrategy",
    "CompiledProgram",
    "ExecutionStrategy",
    "Executor",
    "Print",
    "Program",
    "Scope",
    "Variable",
    "accuracy",
    "append_backward",
    "auc",
    "cpu_places",
    "create_global_var",
    "create_parameter",
    "cuda_places",
    "data",
    "default_main_program",
    "default_startup_program",
    "deserialize_persistables",
    "deserialize_program",
    "global_scope",
    "gradients",
    "io",
    "load",
    "load_from_file",
    "load_inference_model",
    "load_program_state",
    "name_scope",
    "nn",
    "normalize_program",
    "program_guard",
    "save",
    "save_inference_model",
    "save_to_file",
    "scope_guard",
    "serialize_persistables",
    "serialize_program",
    "set_program_state",
]


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """An input of just this shape, in which None or -1 is any size."""
    follow_paddle_2()
    return fluid.data(name, shape, "float32" if dtype is None else dtype, lod_level)


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Variable:
    follow_paddle_2()
    return fluid.layers.create_parameter(shape, dtype, name, attr, is_bias, default_initializer)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    follow_paddle_2()
    return fluid.layers.create_global_var(shape, value, dtype, persistable, force_cpu, name)


def Print(
    input: Variable,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Variable:
    parts = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_lod
    return fluid.layers.Print(input, first_n, message, summarize, *parts, print_phase)


__getattr__ = missing_names(__name__)
