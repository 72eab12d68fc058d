"""How a program is planned: its places, its passes and its threads."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, Sequence

from .._unsupported import MissingNames, missing_names, refuse
from ._program import Program
from ._variable import as_list
from .core import Place
from .framework import _default_places

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class _Settings(MissingNames):
    def __setattr__(self, name: str, value: Any) -> None:
        if name not in type(self).__annotations__:
            getattr(self, name)  # Raises for a name that would otherwise be taken and ignored.
        super().__setattr__(name, value)


@dataclass
class ExecutionStrategy(_Settings):
    """Only `num_threads` matters to scull, where 0 is as many as the process may use."""

    num_threads: int = 0
    allow_op_delay: bool = False
    num_iteration_per_drop_scope: int = 100
    num_iteration_per_run: int = 1
    use_cuda: bool = True
    use_experimental_executor: bool = True
    use_thread_barrier: bool = False


@dataclass
class BuildStrategy(_Settings):
    """With the defaults, ops run one to one. The switches in the first group turn scull's passes on."""

    class ReduceStrategy(enum.IntEnum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(enum.IntEnum):
        CoeffNumDevice = 0
        One = 1
        Customized = 2

    enable_auto_fusion: bool = False
    fuse_all_optimizer_ops: bool = False
    fuse_bn_act_ops: bool = False
    fuse_elewise_add_act_ops: bool = False
    fuse_relu_depthwise_conv: bool = False
    memory_optimize: bool | None = None

    async_mode: bool = False
    cache_runtime_context: bool = False
    debug_graphviz_path: str = ""
    enable_backward_optimizer_op_deps: bool = True
    enable_inplace: bool = True
    enable_sequential_execution: bool = False
    fuse_all_reduce_ops: bool = True
    fuse_broadcast_ops: bool = True
    gradient_scale_strategy: GradientScaleStrategy = GradientScaleStrategy.CoeffNumDevice
    hierarchical_allreduce_inter_nranks: int = 0
    is_distribution: bool = False
    mkldnn_enabled_op_types: set[str] = field(default_factory=set)
    nccl_comm_num: int = 1
    num_trainers: int = 1
    reduce_strategy: ReduceStrategy = ReduceStrategy.AllReduce
    remove_unnecessary_lock: bool = True
    sync_batch_norm: bool = False
    trainer_id: int = 0
    trainers_endpoints: list[str] = field(default_factory=list)
    use_hierarchical_allreduce: bool = False

    def _passes(self, devices: tuple[str, ...]) -> str:
        refuse(
            "BuildStrategy",
            "leave it as it was",
            async_mode=self.async_mode,
            debug_graphviz_path=self.debug_graphviz_path or None,
            gradient_scale_strategy=self.gradient_scale_strategy == self.GradientScaleStrategy.Customized,
        )
        refuse("BuildStrategy", "leave it at 1, and start the script with mpirun", num_trainers=self.num_trainers != 1)
        if self.enable_auto_fusion:
            return "all"
        wanted = {
            "fuse_convolution": self.fuse_bn_act_ops or self.fuse_elewise_add_act_ops or self.fuse_relu_depthwise_conv,
            "fuse_matmul": self.fuse_elewise_add_act_ops,
            "fuse_chains": self.fuse_elewise_add_act_ops or self.fuse_relu_depthwise_conv,
            "fuse_updates": self.fuse_all_optimizer_ops,
        }
        # Ops still run one to one with these two, and a GPU is several times slower without them.
        wanted["replay_steps"] = devices[0] != "cpu" and self.memory_optimize is not False
        wanted["plan_memory"] = bool(self.memory_optimize) or any(wanted.values())
        return ",".join(name for name, is_on in wanted.items() if is_on) or "none"


class CompiledProgram(MissingNames):
    """A program with its strategies, which are read when it first runs."""

    def __init__(self, program_or_graph: Program, build_strategy: BuildStrategy | None = None) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(f"CompiledProgram takes a Program, not {type(program_or_graph).__name__}")
        self._program = program_or_graph
        self._build_strategy = build_strategy
        self._exec_strategy: ExecutionStrategy | None = None
        self._places: list[Place] | None = None  # Set for data parallelism, and empty for the default ones.

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Place | Sequence[Place] | None = None,
    ) -> CompiledProgram:
        """Splits each batch among `places`: by default CPU_NUM threads, or every GPU.

        Programs in one scope share their variables in any case.
        """
        if loss_name is not None:
            self._program.global_block().var(loss_name)
        self._places = as_list(places)
        self._build_strategy = build_strategy or self._build_strategy
        self._exec_strategy = exec_strategy
        return self

    @property
    def _syncs_batch_norm(self) -> bool:
        return self._build_strategy is not None and self._build_strategy.sync_batch_norm

    def _settings(self, place: Place) -> tuple[tuple[str, ...], int | None, int, str]:
        """Each place's device, the gradients' scale if it is data-parallel, the threads and the passes."""
        build = self._build_strategy or BuildStrategy()
        execution = self._exec_strategy or ExecutionStrategy()
        refuse("ExecutionStrategy", "leave it at 1", num_iteration_per_run=execution.num_iteration_per_run != 1)
        if self._places is None:
            return (place._device,), None, execution.num_threads, build._passes((place._device,))
        devices = tuple(each._device for each in self._places or _default_places(place))
        return devices, int(build.gradient_scale_strategy), execution.num_threads, build._passes(devices)


def memory_optimize(
    input_program: Program, skip_opt_set: Any = None, print_log: bool = False, level: int = 0, skip_grads: bool = True
) -> None:
    """Does nothing, as in Paddle 1.8. Every program reuses its memory unasked."""


def release_memory(input_program: Program, skip_opt_set: Any = None) -> None:
    """Does nothing either."""


__getattr__ = missing_names(__name__)
