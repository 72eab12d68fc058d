"""Paddle's predictor interface: `from scull import inference` stands in for `from paddle import inference`."""

from __future__ import annotations

import contextlib
import enum
import os
import sys
import weakref
from typing import Any, Callable, Sequence

import numpy as np

from . import _core
from ._feeds import Array, Lod, Sequences, as_feed, viewed_as_array
from ._model import Model, load
from ._profile import profile
from ._unsupported import MissingNames, missing_names

__all__ = [
    "Config",
    "DataType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_version",
]


class PrecisionType(enum.Enum):
    """Accepted, with no effect. `Config.enable_mkldnn_int8` and `enable_mkldnn_bfloat16` choose the precision."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class DataType(enum.Enum):
    FLOAT32 = "float32"
    INT64 = "int64"
    INT32 = "int32"
    UINT8 = "uint8"
    INT8 = "int8"
    FLOAT16 = "float16"
    BOOL = "bool"
    FLOAT64 = "float64"
    INT16 = "int16"


def _does_not_apply(self: Config, *args: Any, **kwargs: Any) -> None:
    """Accepted, with no effect: it tunes a part of Paddle that scull does not have."""


def _is_off(self: Config) -> bool:
    return False


def _first_bytes(what: str, buffer: bytes | str, size: int) -> bytes:
    # A JSON program may have been read as text. Paddle takes that too, and then len() counts characters, not bytes.
    if not 0 <= size <= len(whole := buffer.encode() if isinstance(buffer, str) else bytes(buffer)):
        raise ValueError(f"the buffer of the {what} has {len(whole)} bytes, not {size}; give len() of it")
    return whole if size == len(buffer) else whole[:size]


class Config(MissingNames):
    """Takes a folder, or a program's file and its parameters' file."""

    Precision = PrecisionType

    def __init__(self, model: Config | str | os.PathLike[str] = "", params: str | os.PathLike[str] = "") -> None:
        self._model = self._params = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._gpu: int | None = None
        self._threads = 0
        self._optimizes = True
        self._profiles = False
        self._precision = "float32"
        if isinstance(model, Config):
            vars(self).update(vars(model))
        else:
            self.set_model(model, params)

    def set_model(self, model: str | os.PathLike[str], params: str | os.PathLike[str] = "") -> None:
        self._model, self._params, self._buffers = os.fsdecode(model), os.fsdecode(params), None

    def set_model_buffer(self, program: bytes | str, program_size: int, params: bytes | str, params_size: int) -> None:
        """Takes the contents of the two files, and how many of the bytes of each to use."""
        self._model = self._params = ""
        self._buffers = _first_bytes("program", program, program_size), _first_bytes("parameters", params, params_size)

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def set_prog_file(self, path: str | os.PathLike[str]) -> None:
        self._model, self._buffers = os.fsdecode(path), None

    def set_params_file(self, path: str | os.PathLike[str]) -> None:
        self._params = os.fsdecode(path)

    def model_dir(self) -> str:
        return self._model if os.path.isdir(self._model) else ""

    def prog_file(self) -> str:
        return "" if self.model_dir() else self._model

    def params_file(self) -> str:
        return self._params

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int = 0, device_id: int = 0, precision_mode: Any = PrecisionType.Float32
    ) -> None:
        self._gpu = device_id

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """At most so many, and never more than the process may use, which is the default."""
        self._threads = max(min(threads, _core.available_cpus()), 1)

    def cpu_math_library_num_threads(self) -> int:
        return self._threads or _core.available_cpus()

    def switch_ir_optim(self, x: bool = True) -> None:
        """Off, the ops run one to one."""
        self._optimizes = x

    def ir_optim(self) -> bool:
        return self._optimizes

    def enable_profile(self) -> None:
        """Prints a report when the predictor goes, unless the profiler is running already."""
        self._profiles = True

    def enable_mkldnn_int8(self, op_types: Any = ()) -> None:
        """On the CPU, runs in int8 the layers that gain from it. Which ops those are is scull's choice."""
        self._precision = "int8"

    def enable_mkldnn_bfloat16(self) -> None:
        """The same for bfloat16."""
        self._precision = "bfloat16"

    def mkldnn_int8_enabled(self) -> bool:
        return self._precision == "int8"

    enable_onednn_int8, enable_onednn_bfloat16 = enable_mkldnn_int8, enable_mkldnn_bfloat16
    onednn_int8_enabled = mkldnn_int8_enabled

    def summary(self) -> str:
        shown = {**vars(self), "_buffers": self._buffers and [f"{len(buffer)} bytes" for buffer in self._buffers]}
        return "\n".join(f"{name[1:]}: {value}" for name, value in shown.items())

    collect_shape_range_info = delete_pass = disable_glog_info = disable_mkldnn = disable_mkldnn_fc_passes = (
        _does_not_apply
    )
    disable_onednn = disable_onnxruntime = enable_custom_passes = enable_memory_optim = _does_not_apply
    enable_mkldnn = enable_new_executor = enable_new_ir = _does_not_apply
    enable_onednn = enable_onnxruntime = enable_ort_optimization = enable_tensorrt_engine = _does_not_apply
    enable_tuned_tensorrt_dynamic_shape = exp_disable_tensorrt_ops = set_mkldnn_cache_capacity = _does_not_apply
    set_mkldnn_op = set_onednn_cache_capacity = set_optim_cache_dir = set_optimization_level = _does_not_apply
    set_trt_dynamic_shape_info = switch_ir_debug = switch_specify_input_names = _does_not_apply
    switch_use_feed_fetch_ops = exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = _does_not_apply
    enable_cinn = disable_onednn_fc_passes = _does_not_apply
    set_bfloat16_op = set_onednn_op = enable_tensorrt_memory_optim = _does_not_apply
    mkldnn_enabled = onednn_enabled = onnxruntime_enabled = tensorrt_engine_enabled = _is_off

    def glog_info_disabled(self) -> bool:
        return True

    def _load(self) -> Model:
        device = "cpu" if self._gpu is None else f"gpu:{self._gpu}"
        options: dict[str, Any] = {"threads": self._threads, "device": device}
        options["passes"] = "all" if self._optimizes else "none"
        options["precision"] = self._precision if self._gpu is None else "float32"
        if self._buffers is not None:
            return load(self._buffers[0], params=self._buffers[1] or "", **options)
        if not self._model:
            raise ValueError("the Config names no model; give it a folder, or a program and its parameters")
        model, params = self._model, self._params
        if params and os.path.isdir(model) and not os.path.exists(params):
            model, params = os.path.join(model, params), ""  # Paddle 3's form: a folder and a prefix.
        return load(model, params=params, **options)


class Tensor(MissingNames):
    """A predictor's input or output."""

    def __init__(self, name: str, dtype: str, shape: Sequence[int]) -> None:
        self._name, self._dtype, self._shape = name, dtype, list(shape)
        self._rows: Any = None
        self._is_shared = False  # Then the rows are the caller's own object, and are converted at each use.
        self._lod: Lod = []

    def name(self) -> str:
        return self._name

    def reshape(self, shape: Sequence[int]) -> None:
        """Optional, since the array that is copied in has its shape."""
        self._shape, self._rows = list(shape), None

    def shape(self) -> list[int]:
        return list(self._shape if self._rows is None else np.shape(viewed_as_array(self._name, self._rows)))

    def type(self) -> DataType:
        return DataType(self._dtype if self._rows is None else self._value().rows.dtype.name)

    def copy_from_cpu(self, data: Any) -> None:
        data = viewed_as_array(self._name, data)
        rows = as_feed(self._name, data, self._dtype).rows
        self._rows, self._is_shared = rows.copy() if np.may_share_memory(rows, data) else rows, False

    def share_external_data(self, data: Any) -> None:
        """Each run sees the array as it is then: in place, if it is contiguous and of the declared type."""
        self._lod = as_feed(self._name, data, self._dtype).lod or self._lod
        self._rows, self._is_shared = data, True

    def copy_to_cpu(self) -> Array:
        return self._value().rows.copy()

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._lod = [[int(offset) for offset in level] for level in lod]

    def lod(self) -> Lod:
        return [list(level) for level in self._lod]

    def _value(self) -> Sequences:
        if self._rows is None:
            raise _core.Error(f"{self._name!r} has no data; an input needs copy_from_cpu, and an output a run")
        return Sequences(
            as_feed(self._name, self._rows, self._dtype).rows if self._is_shared else self._rows, self._lod
        )


def _start_profile() -> Callable[[], None]:
    stack = contextlib.ExitStack()
    try:
        result = stack.enter_context(profile())
    except RuntimeError:
        return stack.close

    def report() -> None:
        stack.close()
        sys.stdout.write(str(result))

    return report


class Predictor(MissingNames):
    """Serves one thread at a time. Its clones share the parameters, and on the CPU they run side by side."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = runner = model._runner
        self._inputs = {name: Tensor(name, *runner.declared_type(name)) for name in runner.inputs}
        self._outputs = {name: Tensor(name, *runner.declared_type(name)) for name in runner.outputs}

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return self._handle(self._inputs, "input", name)

    def get_output_handle(self, name: str) -> Tensor:
        return self._handle(self._outputs, "output", name)

    @staticmethod
    def _handle(handles: dict[str, Tensor], kind: str, name: str) -> Tensor:
        if name not in handles:
            raise _core.Error(f"the model has no {kind} called {name!r}; it has {list(handles)}")
        return handles[name]

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Runs on the handles and returns True, or on `inputs`, in the order of their names, and returns arrays."""
        if inputs is not None:
            if len(inputs) != len(self._inputs):
                raise ValueError(f"{len(inputs)} inputs were given; give one for each of {list(self._inputs)}")
            return self._runner.run(dict(zip(self._inputs, inputs)), list(self._outputs), False)
        feeds = {name: handle._value() for name, handle in self._inputs.items() if handle._rows is not None}
        for handle, result in zip(self._outputs.values(), self._runner.run(feeds, list(self._outputs), True)):
            if isinstance(result, list):
                raise _core.Error(f"{handle.name()!r} is a tensor array, which a handle cannot hold; use scull.load")
            handle._rows, handle._lod = result
        return True

    def clone(self) -> Predictor:
        return Predictor(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self._model,)

    def try_shrink_memory(self) -> None:
        """Returns to the system at once the working memory that no run is using."""
        self._runner.shrink_memory()

    def clear_intermediate_tensor(self) -> None:
        """No effect: a run gives its intermediate tensors back as it ends."""


def create_predictor(config: Config) -> Predictor:
    predictor = Predictor(config._load())
    if config._profiles:
        weakref.finalize(predictor, _start_profile())
    return predictor


class PredictorPool(MissingNames):
    def __init__(self, config: Config, size: int = 1) -> None:
        first = create_predictor(config)
        self._predictors = [first] + [first.clone() for _ in range(size - 1)]

    def retrieve(self, index: int) -> Predictor:
        return self._predictors[index]

    retrive = retrieve  # Paddle 2's spelling.


def get_version() -> str:
    return f"scull {_core.__version__}"


__getattr__ = missing_names(__name__)
