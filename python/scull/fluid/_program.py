"""Programs and their blocks."""

from __future__ import annotations

import collections
import contextlib
import copy
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Mapping

from .. import _core
from .._unsupported import MissingNames
from . import unique_name
from ._operator import DEFAULT_ATTRIBUTES, Operator, Role, callers_line, plain
from ._variable import Parameter, Variable, as_list, name_of

if TYPE_CHECKING:
    from .._core import BlockData, ProgramData, VarData

_VERSION_STAMP = 1_008_005  # Which gives each op the meaning that it has in Paddle 1.8.5.


class _NameScope:
    def __init__(self, path: str) -> None:
        self.path = path
        self.children: collections.Counter[str] = collections.Counter()


_name_scopes = [_NameScope("/")]


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Files the ops made within the block under a layer's name, by which reports group them."""
    if not prefix:
        raise ValueError("name_scope needs a prefix that is not empty")
    outer = _name_scopes[-1]
    repeats = outer.children[prefix]
    outer.children[prefix] += 1
    _name_scopes.append(_NameScope(f"{outer.path}{prefix}{f'_{repeats}' if repeats else ''}/"))
    try:
        yield
    finally:
        _name_scopes.pop()


class Block(MissingNames):
    """Variables by name, and ops in order. Layers add to block 0; only loaded programs have others."""

    def __init__(self, program: Program, idx: int, parent_idx: int = -1) -> None:
        self.program = program
        self.idx = idx
        self.parent_idx = parent_idx
        self.vars: dict[str, Variable] = {}
        self.ops: list[Operator] = []

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Variable:
        if name not in self.vars:
            raise ValueError(f"this program has no variable called {name!r}; was it made under another program_guard?")
        return self.vars[name]

    def all_parameters(self) -> list[Parameter]:
        return [variable for variable in self.vars.values() if isinstance(variable, Parameter)]

    def create_var(self, **kwargs: Any) -> Variable:
        """Takes Variable's arguments. A variable that is there already is returned, if it has that type and shape."""
        variable = Variable(self, **kwargs)
        known = self._add(variable)
        for field in ("shape", "dtype"):
            if kwargs.get(field) is not None and getattr(known, field) != getattr(variable, field):
                raise ValueError(
                    f"{known.name} has the {field} {getattr(known, field)} already, not {getattr(variable, field)}; "
                    "give the new variable another name"
                )
        return known

    def _new_name(self, key: str) -> str:
        """Names that layers gave may come again under a guard, which shares parameters. Those of a file may not."""
        while (name := unique_name.generate(key)) in self.program._loaded_names:
            pass
        return name

    def _add(self, variable: Variable) -> Variable:
        self.program._revision += 1
        return self.vars.setdefault(variable.name, variable)

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operator:
        """Adds an op, and gives its outputs the types and shapes that the op's own rule says."""
        return self._insert_op(len(self.ops), type, inputs, outputs, attrs)

    def _insert_op(
        self,
        index: int,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operator:
        given = dict(DEFAULT_ATTRIBUTES.get(type, {}))
        given.update({name: plain(value) for name, value in (attrs or {}).items() if value is not None})
        marks = {**self.program._marks, "op_namescope": _name_scopes[-1].path, "op_callstack": [callers_line()]}
        op = Operator(self, (type, self._names(type, inputs), self._names(type, outputs), {**marks, **given}))
        written = [self.vars[name] for name in op.output_arg_names]
        # An initializer's output is declared already, and its values may be many.
        if op._inputs or not all(variable.persistable and variable.shape for variable in written):
            self._declare_outputs(op, index)
        op._is_foreseeable = type == "shape" or all(map(self._is_foreseeable, op.input_arg_names))
        for variable in written:
            variable.op = op
        self.ops.insert(index, op)
        self.program._revision += 1
        return op

    def _names(self, op_type: str, slots: Mapping[str, Any] | None) -> dict[str, list[str]]:
        names = {}
        for slot, variables in (slots or {}).items():
            for variable in as_list(variables):
                if not isinstance(variable, (Variable, str)):
                    kind = type(variable).__name__
                    raise TypeError(f"{op_type}: {slot} must be a Variable, not {kind}; layers.assign makes one")
            if as_list(variables):
                names[slot] = [self.var(name_of(variable)).name for variable in as_list(variables)]
        return names

    def _is_foreseeable(self, name: str) -> bool:
        variable = self.vars.get(name)
        return bool(variable and variable.op and variable.op._is_foreseeable and not variable.persistable)

    def _leading_to(self, op: Operator, index: int, follows: Callable[[str], bool]) -> list[Operator]:
        """`op`, after those of the ops before `index` that make its inputs, as far as `follows` says."""
        ops = [op]
        needed = set(filter(follows, op.input_arg_names))
        while needed and (index := index - 1) >= 0:
            if not needed.isdisjoint(written := self.ops[index].output_arg_names):
                ops.append(self.ops[index])
                needed = needed.difference(written).union(filter(follows, self.ops[index].input_arg_names))
        return ops[::-1]

    def _declared_by(self, ops: list[Operator]) -> list[VarData]:
        variables = [self.vars[name]._data() for name in _names_in(ops) if name in self.vars]
        return _core.declare_outputs(([(-1, variables, [op._data() for op in ops])], self.program._version))

    def _declare_outputs(self, op: Operator, index: int) -> None:
        # Mostly the inputs as declared will do, with the ops that compute sizes. Where one of those reads a shape, or
        # they do not do, it matters how the unknown sizes are related, and all that leads to the op is needed.
        near = self._leading_to(op, index, self._is_foreseeable)
        try:
            if any(each.type == "shape" for each in near[:-1]):
                declared = self._declared_by(self._leading_to(op, index, self.has_var))
            else:
                declared = self._declared_by(near)
        except _core.Error as error:
            for ops in (self._leading_to(op, index, self.has_var), near):
                with contextlib.suppress(_core.Error):
                    declared = self._declared_by(ops)
                    break
            else:
                raise error
        for data in declared:
            variable = self.vars[data[0]]
            if not (variable.persistable and variable.shape):
                variable._declare(data)

    def _data(self) -> BlockData:
        return self.parent_idx, [variable._data() for variable in self.vars.values()], [op._data() for op in self.ops]


class _ProgramDesc(MissingNames):
    def __init__(self, program: Program) -> None:
        self._program = program

    def serialize_to_string(self) -> bytes:
        return _core.serialize_program(self._program._data())


class Program(MissingNames):
    """A computation, built by layers and run by an Executor."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0)]
        self.random_seed = 0  # For the random ops made from now on that have no seed of their own.
        self.lr_scheduler: Any = None  # That of the last optimizer with one.
        self._version = _VERSION_STAMP
        self._loaded_names: frozenset[str] = frozenset()
        self._loaded_from = b""  # The file, after which profiles name it.
        self._loaders: tuple[Any, ...] = ()  # Those that feed it once they are started.
        self._schedules: tuple[tuple[str, Callable[[], float]], ...] = ()  # Learning rates to set before each step.
        self._json: tuple[bytes, list[str], list[str]] | None = None  # The Paddle 3 file, its feeds and its results.
        self._revision = 0  # Moves with every change, so that executors can tell a stale plan.
        self._marks: dict[str, Any] = {"op_role": int(Role.FORWARD)}  # Attributes for each new op.

    @property
    def _is_fluid(self) -> bool:
        """Whether its ops mean what they do in Paddle 1."""
        return self._version // 1_000_000 == 1

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self.blocks[0]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def list_vars(self) -> Iterator[Variable]:
        return (variable for block in self.blocks for variable in list(block.vars.values()))

    def all_parameters(self) -> list[Parameter]:
        return [parameter for block in self.blocks for parameter in block.all_parameters()]

    def to_string(self, throw_on_error: bool, with_details: bool = False) -> str:
        """The program in Protobuf's text format, which `scull run` reads."""
        return _core.program_as_text(self._data())

    def __str__(self) -> str:
        return self.to_string(True)

    @property
    def desc(self) -> _ProgramDesc:
        return _ProgramDesc(self)

    @staticmethod
    def parse_from_string(binary_str: bytes) -> Program:
        return Program._from_data(_core.parse_program(binary_str))

    def clone(self, for_test: bool = False) -> Program:
        """A copy. One for testing has no gradients, updates or schedules, and its dropout and batch norm are fixed."""
        if not for_test:
            return self._copy(lambda op: True)
        clone = self._copy(lambda op: not op._role & (Role.BACKWARD | Role.OPTIMIZE | Role.SCHEDULE))
        clone._schedules = ()
        for op in (op for block in clone.blocks for op in block.ops):
            if op.has_attr("is_test"):
                op._set_attr("is_test", True)
            if op._role == Role.LOSS:
                op._set_attr("op_role", Role.FORWARD)
        return clone

    def _pruned(self, feeds: Iterable[str], targets: Iterable[str]) -> Program:
        """A copy with only the ops that lead from the feeds to the targets."""
        given = set(feeds)
        needed = set(targets) - given
        kept = set()
        for op in reversed(self.global_block().ops):
            if op.type != "feed" and not op._role & Role.OPTIMIZE and needed.intersection(op.output_arg_names):
                kept.add(op)
                needed.update(_names_in(self._with_inner_ops(op), inputs_only=True) - given)
        return self._copy(lambda op: op in kept or op.block.idx > 0, always=needed | given)

    def _with_synced_batch_norm(self) -> Program:
        clone = self.clone()
        for op in (op for block in clone.blocks for op in block.ops):
            if op.type in ("batch_norm", "batch_norm_grad"):
                op.type = "sync_" + op.type
        return clone

    def _with_inner_ops(self, op: Operator) -> Iterator[Operator]:
        yield op
        if op.has_attr("sub_block") and op.block.idx < op.attr("sub_block") < self.num_blocks:
            for inner in self.blocks[op.attr("sub_block")].ops:
                yield from self._with_inner_ops(inner)

    def _copy(self, keeps: Callable[[Operator], bool], always: Iterable[str] = ()) -> Program:
        """Variables that only the dropped ops use go with them, but for those in `always`."""
        clone = copy.copy(self)
        clone.blocks = [Block(clone, block.idx, block.parent_idx) for block in self.blocks]
        ops = [op for block in self.blocks for op in block.ops]
        unused = _names_in(op for op in ops if not keeps(op)) - _names_in(filter(keeps, ops)) - set(always)
        for block, new in zip(self.blocks, clone.blocks):
            copies = {op: copy.copy(op) for op in block.ops if keeps(op)}
            for op in copies.values():
                op.block, op._inputs, op._outputs, op._attrs = new, {**op._inputs}, {**op._outputs}, {**op._attrs}
            new.ops = list(copies.values())
            new.vars = {name: copy.copy(var) for name, var in block.vars.items() if name not in unused or var.is_data}
            for variable in new.vars.values():
                variable.block, variable.op = new, copies.get(variable.op) if variable.op else None
        return clone

    @contextlib.contextmanager
    def _marking(self, role: Role, variables: Iterable[Variable] = ()) -> Iterator[None]:
        outer, self._marks = self._marks, {"op_role": int(role)}
        if names := [variable.name for variable in variables]:
            self._marks["op_role_var"] = names
        try:
            yield
        finally:
            self._marks = outer

    def _data(self) -> ProgramData:
        return [block._data() for block in self.blocks], self._version

    @staticmethod
    def _from_data(data: ProgramData, parameters: Iterable[str] = ()) -> Program:
        program = Program()
        blocks, program._version = data
        program.blocks = [Block(program, index, parent) for index, (parent, _, _) in enumerate(blocks)]
        for block, (_, variables, ops) in zip(program.blocks, blocks):
            for var in variables:
                block._add(Variable(block, name=var[0], persistable=var[5], need_check_feed=var[6]))._declare(var)
            for plain_one in (block.vars[name] for name in parameters if block.idx == 0 and block.vars[name].shape):
                block.vars[plain_one.name] = Parameter(block, plain_one.name, plain_one.shape, plain_one.dtype)
            block.ops = [Operator(block, op) for op in ops]
            for op in block.ops:
                op._is_as_loaded = True
                for variable in (block.vars[name] for name in op.output_arg_names if name in block.vars):
                    variable.op, variable.is_data = op, variable.is_data or op.type == "feed"
        program._loaded_names = frozenset(variable.name for variable in program.list_vars())
        # These live in the scope, where a parameter of any other program would replace them.
        unique_name._pass_over(variable.name for variable in program.list_vars() if variable.persistable)
        return program


def _names_in(ops: Iterable[Operator], inputs_only: bool = False) -> set[str]:
    return {name for op in ops for name in op.input_arg_names + ([] if inputs_only else op.output_arg_names)}
