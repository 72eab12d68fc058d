"""fluid's older way to run a program on several places."""

from __future__ import annotations

import copy
from typing import Any, Sequence

from .._unsupported import MissingNames, missing_names, refuse
from ._program import Program
from ._variable import Variable
from .compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from .core import Scope
from .executor import Executor, global_scope
from .framework import cpu_places, cuda_places, default_main_program

__all__ = ["ParallelExecutor"]


class ParallelExecutor(MissingNames):
    """An Executor and a program that is compiled with_data_parallel, in one."""

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: ParallelExecutor | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        refuse("ParallelExecutor", "leave it at 1, and start the script with mpirun", num_trainers=num_trainers != 1)
        places = cuda_places() if use_cuda else cpu_places()
        self.device_count = len(places)
        self._scope: Scope = scope or (share_vars_from._scope if share_vars_from else global_scope())
        self._executor = Executor(places[0])
        self._program = CompiledProgram(main_program or default_main_program()).with_data_parallel(
            loss_name, copy.copy(build_strategy), copy.copy(exec_strategy), places=places
        )

    def run(
        self, fetch_list: Sequence[Variable | str], feed: Any = None, feed_dict: Any = None, return_numpy: bool = True
    ) -> list[Any]:
        return self._executor.run(
            self._program, feed or feed_dict, fetch_list, scope=self._scope, return_numpy=return_numpy
        )

    def drop_local_exe_scopes(self) -> None:
        """There are none: a step's values live in its plan's memory."""


__getattr__ = missing_names(__name__)
