"""Paddle 1.8's interface for building, training and saving programs. docs/python.md says what it covers."""

from .._unsupported import missing_names
from . import (
    backward,
    clip,
    compiler,
    core,
    executor,
    framework,
    initializer,
    io,
    layer_helper,
    layers,
    metrics,
    nets,
    optimizer,
    parallel_executor,
    param_attr,
    profiler,
    reader,
    regularizer,
    unique_name,
)
from .backward import gradients
from .compiler import BuildStrategy, CompiledProgram, ExecutionStrategy, memory_optimize, release_memory
from .core import CPUPlace, CUDAPinnedPlace, CUDAPlace, LoDTensor, Scope
from .data_feeder import DataFeeder, create_lod_tensor, create_random_int_lodtensor
from .executor import Executor, global_scope, scope_guard
from .framework import (
    Program,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    in_dygraph_mode,
    is_compiled_with_cuda,
    name_scope,
    program_guard,
    require_version,
)
from .input import data, embedding, one_hot
from .io import load, load_program_state, save, set_program_state
from .parallel_executor import ParallelExecutor
from .param_attr import ParamAttr

Tensor = LoDTensor

__all__ = [
    "BuildStrategy",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CompiledProgram",
    "DataFeeder",
    "ExecutionStrategy",
    "Executor",
    "LoDTensor",
    "ParallelExecutor",
    "ParamAttr",
    "Program",
    "Scope",
    "Tensor",
    "Variable",
    "backward",
    "clip",
    "compiler",
    "core",
    "cpu_places",
    "create_lod_tensor",
    "create_random_int_lodtensor",
    "cuda_places",
    "data",
    "default_main_program",
    "default_startup_program",
    "embedding",
    "executor",
    "framework",
    "global_scope",
    "gradients",
    "in_dygraph_mode",
    "initializer",
    "io",
    "is_compiled_with_cuda",
    "layer_helper",
    "layers",
    "load",
    "load_program_state",
    "memory_optimize",
    "metrics",
    "name_scope",
    "nets",
    "one_hot",
    "optimizer",
    "parallel_executor",
    "param_attr",
    "profiler",
    "program_guard",
    "reader",
    "regularizer",
    "release_memory",
    "require_version",
    "save",
    "scope_guard",
    "set_program_state",
    "unique_name",
]

__getattr__ = missing_names(__name__)
