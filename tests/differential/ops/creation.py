"""The ops that make tensors from attributes or from a random engine, and dropout."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..case import Attr, Case
from ..draw import ALL_TYPES, CODES, FLOATS, NUMBERS, f32, i32, i64, pieces
from ..generators import ops, trap

NEW = "2.6 3.3"
IMPLEMENTATIONS = ("downgrade_in_infer", "upscale_in_train")


def requested_shape(c: Case, empty: float = 0) -> dict[str, Any]:
    shape = c.shape(empty=0 if c.old else empty)
    dtype = c.pick("int32", "int64")
    forms: list[dict[str, Any]] = [{"ShapeTensor": np.array(shape, dtype)}, {"ShapeTensorList": pieces(shape, dtype)}]
    return c.pick(*forms) if shape and c.flag(0.4) else {"shape": shape}


def batch_size_like(c: Case) -> dict[str, Any]:
    x, shape = c.tensor(c.shape(1)), c.shape(1)
    axes = {"input_dim_idx": c.integer(0, x.ndim - 1), "output_dim_idx": c.integer(0, len(shape) - 1)}
    shape[axes["output_dim_idx"]] = -1
    return {"Input": c.lod(x, [0, 0, len(x)]) if c.flag() else x, "shape": shape, **axes}


def stated_value(c: Case, dtype: str) -> dict[str, Any]:
    value = c.real(0 if dtype == "uint8" else -9, 9)
    text = str(value if "float" in dtype else int(value))
    return {"value": value} if c.flag() else {"value": 1.0, "str_value": text}


@ops("fill_constant")
def fill_constant(c: Case) -> None:
    dtype = c.dtype((*NUMBERS, "bool") if c.old else ALL_TYPES)
    value = c.maybe(c.tensor([1], dtype), 0.3)
    c.op(dtype=CODES[dtype], ValueTensor=value, **stated_value(c, dtype), **requested_shape(c, empty=0.1))


@ops("fill_constant_batch_size_like")
def fill_batch(c: Case) -> None:
    dtype = c.dtype((*NUMBERS, "bool"))
    c.op(dtype=CODES[dtype], **stated_value(c, dtype), **batch_size_like(c))


@ops("fill_any_like fill_zeros_like")
def fill_like(c: Case) -> None:
    x = c.tensor(c.shape(empty=0 if c.old else 0.1), c.dtype((*NUMBERS, "bool")))
    c.op(X=x, value=c.maybe(c.real(0, 1) * (1 if x.dtype == bool else 9)), dtype=c.maybe(CODES[c.dtype(NUMBERS)]))


@ops("empty", releases=NEW)
def empty(c: Case) -> None:
    (made,) = c.op(dtype=CODES[c.dtype(NUMBERS)], out="-Out", **requested_shape(c))
    c.op("fill_any_like", X=made, value=1.0)  # Paddle's contents are whatever its memory held.


@ops("assign_value")
def assign_value(c: Case) -> None:
    lists = {"float32": "fp32_values", "int32": "int32_values", "int64": "int64_values", "bool": "bool_values"}
    if not c.old:
        lists["float64"] = "fp64_values"
    value = c.tensor(c.shape(), c.dtype(list(lists)))
    elements = (value.astype("int32") if value.dtype == bool else value).ravel().tolist()
    name = "values" if c.release == "3.3" else lists[value.dtype.name]
    given: dict[str, Any] = {name: value.ravel().tolist() if name == "values" else elements}
    c.op(shape=value.shape, dtype=CODES[value.dtype.name], **given)


@ops("range")
def arange(c: Case) -> None:
    dtype, sign, shape = c.dtype(NUMBERS), c.pick(1, -1), c.pick([1], [1] if c.old else [])
    start = c.tensor(shape, dtype)
    step = np.array(sign * c.pick(1, 2, 3, *([0.1, 0.7] if "float" in dtype else [])), dtype).reshape(shape)
    end = np.array(start + sign * c.tensor(shape, dtype, c.old, 9), dtype)
    operands = [start, end, step]
    if dtype != "float64" and c.flag():
        operands = [c.constant(operand) for operand in operands]
    c.op(Start=operands[0], End=operands[1], Step=operands[2])


@ops("linspace")
def linspace(c: Case) -> None:
    dtype = c.dtype(FLOATS if c.old else NUMBERS)
    source = dtype if c.old else c.dtype(NUMBERS)
    c.op(Start=c.tensor([1], source), Stop=c.tensor([1], source), Num=i32([c.integer(1, 9)]), dtype=CODES[dtype])


@ops("eye")
def eye(c: Case) -> None:
    rows = c.integer(c.old, 5)
    as_tensor = not c.old and c.flag(0.3)
    columns = c.maybe(c.integer(1, 5))
    c.op(num_rows=Attr(i32([rows])) if as_tensor else rows, num_columns=columns, dtype=CODES[c.dtype(NUMBERS)])


@ops("uniform_random uniform_random_batch_size_like")
def uniform(c: Case) -> None:
    low = c.real(-2, 0)
    given = requested_shape(c) if c.type == "uniform_random" else batch_size_like(c)
    c.op(min=c.maybe(low), max=c.maybe(c.real(0.5, 3)), seed=c.integer(1, 999), dtype=CODES[c.dtype()], **given)


@ops("gaussian_random truncated_gaussian_random")
def gaussian(c: Case) -> None:
    is_plain = c.type == "gaussian_random"
    given = requested_shape(c) if is_plain else {"shape": c.shape(1)}
    if c.release == "3.3" and not is_plain:
        given.update(a=c.maybe(c.real(-2, -1)), b=c.maybe(c.real(1, 2)))
    dtype = CODES[c.dtype() if is_plain or not c.old else "float32"]
    c.op(mean=c.maybe(c.real(-1, 1)), std=c.maybe(c.real(0.5, 2)), seed=c.integer(1, 999), dtype=dtype, **given)


@ops("randint")
def randint(c: Case) -> None:
    low, dtype = c.integer(-50, 50), CODES[c.pick("int32", "int64")]
    seed = c.integer(1, 999) if c.old else dtype  # Later releases mix the two up, and seed the engine with the dtype.
    c.op(low=low, high=low + c.pick(1, 7, 10**6), seed=seed, dtype=dtype, **requested_shape(c))


@ops("dropout+")
def dropout(c: Case) -> None:
    is_test = not c.wants_gradient and c.flag(0.4)
    probability: Any = c.pick(0.0, 0.1, 0.5, 0.75, 1.0)
    if not c.old and c.flag(0.3):
        probability = Attr(c.constant(f32([probability])))
    seed = c.integer(1, 999)
    given: dict[str, Any] = {"Seed": i32([seed])} if c.flag() and not is_test else {"fix_seed": True, "seed": seed}
    c.op(
        X=c.tensor(c.shape(), c.dtype()),
        dropout_prob=probability,
        is_test=is_test,
        dropout_implementation=c.maybe(c.pick(*IMPLEMENTATIONS), 0.8),
        out="Out" if is_test else "Out Mask",
        **given,
    )


@trap("dropout")
def scales_down_in_inference_by_default(c: Case) -> None:
    x = f32([[1, 2, 3]])
    c.op(X=x, dropout_prob=0.25, is_test=True)
    c.op(X=x, dropout_prob=0.25, is_test=True, dropout_implementation="upscale_in_train")


@trap("fill_constant")
def tensor_beats_text_beats_value(c: Case) -> None:
    c.op(shape=[2], ValueTensor=f32([3]), str_value="2", value=1.0)
    c.op(shape=[2], str_value="2", value=1.0)


@trap("fill_constant")
def text_holds_a_large_int64(c: Case) -> None:
    c.op(shape=[1], dtype=CODES["int64"], str_value=str(2**53 - 1), value=float(2**53))


@trap("fill_constant")
def list_beats_shape(c: Case) -> None:
    c.op(shape=[-1, 9], ShapeTensorList=[i32([2]), i64([3])], value=1.0)


@trap("fill_constant")
def reads_infinity_by_release(c: Case) -> None:
    c.op(shape=[1], str_value="-inf")


@trap("fill_constant_batch_size_like")
def counts_sequences(c: Case) -> None:
    c.op(Input=c.lod(c.tensor([5, 2]), [0, 2, 5]), shape=[3, -1], output_dim_idx=1, value=1.0)


@trap("uniform_random gaussian_random")
def a_seed_repeats_on_every_run(c: Case) -> None:
    c.steps = 2
    c.op(shape=[5], seed=7)


@trap("uniform_random")
def writes_a_diagonal(c: Case) -> None:
    c.op(shape=[3, 3], seed=7, diag_num=3, diag_step=3, diag_val=5.0)
