"""For layers that a script writes itself, from ops."""

from __future__ import annotations

from typing import Any, Sequence

from .._unsupported import MissingNames, missing_names
from ._layer import Layer, initialize
from ._operator import Operator
from ._variable import Parameter, Variable, as_list
from .framework import default_main_program, default_startup_program
from .initializer import Initializer

__all__ = ["LayerHelper"]


class LayerHelper(MissingNames):
    """`kwargs` are the layer's own arguments, of which it knows name, act, param_attr and bias_attr."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self._layer = Layer(layer_type, kwargs.get("name"))
        self.kwargs, self.layer_type, self.name = kwargs, layer_type, self._layer.name
        self.param_attr, self.bias_attr = kwargs.get("param_attr"), kwargs.get("bias_attr")
        self.main_program, self.startup_program = default_main_program(), default_startup_program()

    def append_op(self, *args: Any, **kwargs: Any) -> Operator:
        return self._layer.block.append_op(*args, **kwargs)

    def multiple_input(self, input_param_name: str = "input") -> list[Variable]:
        return as_list(self.kwargs.get(input_param_name))

    def input(self, input_param_name: str = "input") -> Variable:
        inputs = self.multiple_input(input_param_name)
        if len(inputs) != 1:
            raise ValueError(f"{self.layer_type} takes one {input_param_name}, not {len(inputs)}")
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> Any:
        dtypes = {variable.dtype for variable in self.multiple_input(input_param_name)}
        if len(dtypes) > 1:
            raise ValueError(f"{self.layer_type}: the variables of {input_param_name} differ in type; cast them to one")
        return next(iter(dtypes), None)

    def create_parameter(
        self,
        attr: Any,
        shape: Sequence[int],
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
    ) -> Parameter | None:
        if attr is False:
            return None
        dtype = "float32" if dtype is None else dtype
        parameter = self._layer.parameter(attr, shape, dtype, default_initializer, is_bias)
        parameter.stop_gradient = stop_gradient
        return parameter

    def create_variable_for_type_inference(self, dtype: Any, stop_gradient: bool = False) -> Variable:
        return self._layer.temporary(dtype=dtype, stop_gradient=stop_gradient)

    def create_variable(self, **kwargs: Any) -> Variable:
        return self._layer.block.create_var(**kwargs)

    create_global_variable = create_variable

    def set_variable_initializer(self, var: Variable, initializer: Initializer) -> None:
        initialize(var, initializer)

    def append_bias_op(self, input_var: Variable, dim_start: int = 1, dim_end: int | None = None) -> Variable:
        bias = self._layer.bias(self.bias_attr, input_var.shape[dim_start:dim_end], input_var.dtype)
        inputs = {"X": input_var, "Y": bias}
        return input_var if bias is None else self._layer.op("elementwise_add", inputs, axis=dim_start)

    def append_activation(self, input_var: Variable) -> Variable:
        return self._layer.activate(input_var, self.kwargs.get("act"))


__getattr__ = missing_names(__name__)
