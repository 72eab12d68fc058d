"""Arithmetic, logic, products, reductions and ranking."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..case import Attr, Case, Var
from ..draw import ALL_TYPES, CODES, FLOATS, NUMBERS, Array, f32, i32, i64, pieces
from ..generators import network, ops, trap
from ..network import Network

INFINITY = float("inf")


def some_shape(c: Case, least: int = 0) -> list[int]:
    """Only Paddle 3 takes empty tensors throughout."""
    return c.shape(least, largest=4, empty=0.1 * (c.release == "3.3"))


def broadcast_shapes(c: Case, with_axis: bool = True) -> tuple[list[int], list[int], int | None]:
    """The shapes of X and Y, and `axis`."""
    shape = some_shape(c)
    if c.flag(0.2):
        return shape, shape, None
    length = c.integer(c.old, len(shape))
    start = c.integer(0, len(shape) - length) if with_axis and c.flag() else len(shape) - length
    large = [1 if c.flag(0.15) else size for size in shape]
    small = [1 if c.flag(0.25) else size for size in shape[start : start + length]]
    axis = start if start + length < len(shape) else c.pick(None, -1, start if with_axis and length else None)
    # 1.8 swaps the operands of these if Y is the longer, and gives a comparison the shape of X.
    if c.old and c.type in ("elementwise_floordiv", "elementwise_mod", "elementwise_pow"):
        return large, small, axis
    if c.old and not c.type.startswith("elementwise"):
        return shape, small, axis
    return (large, small, axis) if c.flag(0.7) else (small, large, axis)


def binary(c: Case, dtypes: tuple[str, ...], with_axis: bool = True) -> dict[str, Any]:
    x, y, axis = broadcast_shapes(c, with_axis)
    dtype = c.dtype(dtypes)
    return {"X": c.tensor(x, dtype), "Y": c.tensor(y, dtype), "axis": axis}


@ops("elementwise_add+ elementwise_sub+ elementwise_mul+")
def ring(c: Case) -> None:
    takes_bool = c.type == "elementwise_mul" and not c.old
    takes_all = c.type == "elementwise_add" and c.release == "3.3"
    c.op(**binary(c, ALL_TYPES if takes_all else (*NUMBERS, "bool") if takes_bool else NUMBERS))


@ops("elementwise_div+ elementwise_mod elementwise_floordiv")
def division(c: Case) -> None:
    arguments = binary(c, ("int32", "int64") if c.old and c.type == "elementwise_floordiv" else NUMBERS)
    arguments["X"] *= 3
    arguments["Y"][arguments["Y"] == 0] = 2
    c.op(**arguments)


def ignores_axis(c: Case) -> bool:
    """In 3.3 these gradients do, though their forward ops do not, and so read garbage."""
    return c.release == "3.3" and c.wants_gradient


@ops("elementwise_max+ elementwise_min+")
def extreme(c: Case) -> None:
    arguments = binary(c, NUMBERS, with_axis=not ignores_axis(c))
    for slot in "XY":
        arguments[slot][...] = np.round(arguments[slot])  # For ties.
    c.op(**arguments)


@ops("elementwise_pow+")
def power(c: Case) -> None:
    arguments = binary(c, NUMBERS, with_axis=not ignores_axis(c))
    arguments["X"][...] = abs(arguments["X"]) + 1
    c.op(**arguments)


@ops("equal not_equal less_than less_equal greater_than greater_equal")
def comparison(c: Case) -> None:
    # After 1.8 the kernel reads `axis` but the shape rule does not, so part of the output may be garbage.
    arguments = binary(c, NUMBERS if c.old else ALL_TYPES, with_axis=c.old)
    for slot in "XY":
        arguments[slot][...] = arguments[slot].astype("int32")
    c.op(**arguments)


@ops("logical_and logical_or logical_xor")
def logical(c: Case) -> None:
    if c.old:
        shape = c.shape()
        c.op(X=c.tensor(shape, "bool"), Y=c.tensor(shape, "bool"))
    else:
        c.op(**binary(c, ("bool", "bool", "bool", *NUMBERS), with_axis=False))


@ops("bitwise_and bitwise_or bitwise_xor")
def bitwise(c: Case) -> None:
    c.op(**binary(c, ("bool", "uint8", "int32", "int64"), with_axis=False))


@ops("logical_not bitwise_not")
def negation(c: Case) -> None:
    others = ("uint8", "int32", "int64") if c.type == "bitwise_not" else () if c.old else NUMBERS
    c.op(X=c.tensor(some_shape(c), c.pick("bool", *others)))


@ops("where+")
def where(c: Case) -> None:
    shape, dtype = some_shape(c), c.dtype(NUMBERS)
    c.op(Condition=c.tensor(shape, "bool"), X=c.tensor(shape, dtype), Y=c.tensor(shape, dtype))


@ops("cast")
def cast(c: Case) -> None:
    source, target = c.pick(*ALL_TYPES), c.pick(*ALL_TYPES)
    c.op(X=c.tensor(some_shape(c), source), in_dtype=CODES[source], out_dtype=CODES[target])


@ops("scale")
def scale(c: Case) -> None:
    dtype = c.dtype((*NUMBERS, "uint8"))
    low = 0 if dtype == "uint8" else -4
    c.strip_defaults = c.flag()
    c.op(
        X=c.tensor(some_shape(c), dtype),
        ScaleTensor=c.maybe(c.tensor([1], dtype if c.old else c.pick(dtype, "float32"), low), 0.3),
        scale=c.maybe(c.real(low, 4), 0.8),
        bias=c.maybe(c.real(low, 4)),
        bias_after_scale=c.maybe(c.flag()),
    )


@ops("clip+")
def clip(c: Case) -> None:
    dtype = c.dtype(FLOATS if c.old else NUMBERS)
    x = c.tensor(some_shape(c), dtype)
    low, high = c.maybe(c.tensor([1], dtype, -3, 0), 0.3), c.maybe(c.tensor([1], dtype, 0, 3), 0.3)
    c.op(X=x, Min=low, Max=high, min=c.real(-3, 0), max=c.real(0.5, 3))
    if c.wants_gradient:
        c.grad(wrt=x)


@ops("sum")
def add_n(c: Case) -> None:
    shape, dtype = some_shape(c), c.dtype(NUMBERS)
    addends = [c.tensor(shape, dtype) for _ in range(c.integer(1, 4))]
    c.op(X=addends + addends[1:2] * c.flag())


@ops("mul+")
def mul(c: Case) -> None:
    rows, depth, columns = (c.shape(1, 2) for _ in range(3))
    dtype = c.dtype()
    c.op(
        X=c.tensor(rows + depth, dtype),
        Y=c.tensor(depth + columns, dtype),
        x_num_col_dims=len(rows),
        y_num_col_dims=len(depth),
    )


def matrices(c: Case, batch: list[int], rows: int, columns: int, transposed: bool, dtype: str) -> Array:
    return c.tensor(batch + ([columns, rows] if transposed else [rows, columns]), dtype)


@ops("matmul+")
def matmul(c: Case) -> None:
    (m, k, n), batch, dtype = c.integers(3, 1, 6), c.integers(c.integer(0, 2), 1, 3), c.dtype()
    x_batch, y_batch = c.pick((batch, batch), (batch, []), ([], batch))
    x_vector, y_vector = c.flag(0.15), c.flag(0.15)
    flip_x, flip_y = c.flag() and not x_vector, c.flag() and not y_vector
    c.op(
        X=c.tensor([k], dtype) if x_vector else matrices(c, x_batch, m, k, flip_x, dtype),
        Y=c.tensor([k], dtype) if y_vector else matrices(c, y_batch, k, n, flip_y, dtype),
        transpose_X=flip_x,
        transpose_Y=flip_y,
        alpha=c.maybe(c.real()),
    )


@ops("matmul_v2+")
def matmul_v2(c: Case) -> None:
    (m, k, n), dtype = c.integers(3, 1, 5), c.dtype(NUMBERS)
    batch = c.integers(2, 1, 3)
    x_batch, y_batch = ([c.pick(1, size, size) for size in batch[c.integer(0, 2) :]] for _ in range(2))
    x_vector, y_vector = c.flag(0.15), c.flag(0.15)
    flip_x, flip_y = c.flag() and not x_vector, c.flag() and not y_vector
    c.op(
        X=c.tensor([k], dtype) if x_vector else matrices(c, x_batch, m, k, flip_x, dtype),
        Y=c.tensor([k], dtype) if y_vector else matrices(c, y_batch, k, n, flip_y, dtype),
        trans_x=flip_x,
        trans_y=flip_y,
    )


@ops("bmm+")
def bmm(c: Case) -> None:
    (batch, m, k, n), dtype = c.integers(4, 1, 5), c.dtype()
    c.op(X=c.tensor([batch, m, k], dtype), Y=c.tensor([batch, k, n], dtype))


@ops("einsum")
def einsum(c: Case) -> None:
    sizes = dict(zip("abcde", c.integers(5, 1, 4)))
    terms = ["".join(c.rng.permutation(list(sizes))[: c.integer(1, 4)]) for _ in range(c.pick(1, 2, 2))]
    used = sorted(set("".join(terms)))
    output = "".join(c.rng.permutation(used)[: c.integer(0, len(used))])
    if c.flag(0.2):
        terms[0] += terms[0][0]
    # In 3.3 the front end spells out the ellipsis, and the op no longer takes it.
    dots, batch = ("...", c.integers(c.integer(1, 2), 1, 3)) if c.release == "2.6" and c.flag(0.3) else ("", [])
    dtype = c.dtype()
    c.op(
        Operands=[c.tensor(batch + [sizes[label] for label in term], dtype) for term in terms],
        equation=",".join(dots + term for term in terms) + "->" + dots + output,
        out=f"Out -InnerCache*{len(terms)} -XShape*{len(terms)}",
    )


@ops("mean+ squared_l2_norm")
def of_all_elements(c: Case) -> None:
    c.op(X=c.tensor(c.shape(), "float32" if c.old and c.type != "mean" else c.dtype()))


def reduce(c: Case, x: Array, **more: Any) -> None:
    axes = c.axes(x.ndim, least=c.old)
    forms: list[Any] = [axes, axes, Attr(i64(axes))]
    given = axes if c.old or not axes or c.type in ("reduce_any", "reduce_all") else c.pick(*forms)
    c.strip_defaults = c.flag()
    # 1.8 writes nothing if `dim` lists every axis without reduce_all, which its front end always sets then.
    every = True if c.old and len(axes) == x.ndim else c.maybe(c.flag(0.3))
    c.op(X=x, dim=c.maybe(given, 0.9), keep_dim=c.maybe(c.flag()), reduce_all=every, **more)


@ops("reduce_mean+ reduce_prod")
def mean_or_product(c: Case) -> None:
    reduce(c, c.tensor(c.shape(largest=3), c.dtype(NUMBERS), -2, 2))


@ops("reduce_sum+")
def reduce_sum(c: Case) -> None:
    dtype = c.dtype(NUMBERS if c.old else ALL_TYPES)
    x = c.tensor(some_shape(c), dtype)
    # 3.3 forgets the cast if X is empty.
    casts = {"in_dtype": CODES[dtype], "out_dtype": CODES[c.dtype(NUMBERS)]} if c.flag(0.3) and x.size else {}
    reduce(c, x, **casts)


@ops("reduce_max+ reduce_min+")
def reduce_extreme(c: Case) -> None:
    reduce(c, c.tensor(c.shape(largest=4), "int32").astype(c.dtype(NUMBERS)))


@ops("reduce_any reduce_all")
def reduce_truth(c: Case) -> None:
    reduce(c, c.tensor(c.shape(largest=3), "bool" if c.old else c.pick("bool", "bool", "int32", "float32")))


@ops("logsumexp")
def logsumexp(c: Case) -> None:
    x = c.tensor(c.shape(1), c.dtype(), -200, 200)
    c.op(X=x, axis=c.axes(x.ndim), keepdim=c.flag(), reduce_all=c.flag(0.2))


@ops("cumsum")
def cumsum(c: Case) -> None:
    x = c.tensor(c.shape(), c.dtype(NUMBERS))
    flatten = c.flag(0.2)
    axis = -1 if flatten else c.axis(x.ndim)
    given = Attr(i64([axis])) if c.flag(0.2) and not c.old else axis
    c.op(X=x, axis=given, flatten=flatten, exclusive=c.maybe(c.flag()), reverse=c.maybe(c.flag()))


@ops("p_norm")
def p_norm(c: Case) -> None:
    x = c.tensor(c.shape(1), c.dtype())
    order = c.pick(2.0, 2.0, 1.0, 3.0, 0.5, *([] if c.old else [0.0, -1.0, INFINITY, -INFINITY]))
    c.op(X=x, porder=order, axis=c.axis(x.ndim), keepdim=c.flag(), asvector=c.flag(0.3))


@ops("norm")
def norm(c: Case) -> None:
    x = c.tensor(c.shape(1), c.dtype())
    c.op(X=x, axis=c.axis(x.ndim), epsilon=c.pick(1e-10, 0.5), out="Out Norm")


@ops("clip_by_norm")
def clip_by_norm(c: Case) -> None:
    c.op(X=c.tensor(c.shape(1)), max_norm=c.real(0.5, 12))


@ops("arg_max arg_min")
def arg_extreme(c: Case) -> None:
    # Paddle reads past the shape of a 0-d tensor here.
    x = c.tensor(c.shape(1), "uint8").astype(c.dtype((*NUMBERS, "uint8")))
    axis = c.axis(x.ndim)
    given = Attr(i64([axis])) if c.flag(0.2) and not c.old else axis
    dtype = CODES["int64" if c.old else c.pick("int32", "int64")]
    c.op(X=x, axis=given, keepdims=c.flag(), flatten=c.flag(0.2), dtype=dtype)


@ops("top_k top_k_v2")
def top_k(c: Case) -> None:
    x = c.distinct([3, 70] if c.flag(0.2) else c.shape(1), c.dtype(FLOATS if c.type == "top_k" else NUMBERS))
    axis = c.axis(x.ndim) if c.type == "top_k_v2" else -1
    k = c.integer(1, min(x.shape[axis], 5))
    fed = c.maybe(i32([k]), 0.3)
    c.op(X=x, K=fed, k=k if fed is None else 1, axis=axis, largest=c.maybe(c.flag()), out="Out Indices")


@ops("argsort")
def argsort(c: Case) -> None:
    x = c.distinct(c.shape(), c.dtype(NUMBERS))
    c.op(X=x, axis=c.axis(x.ndim), descending=c.maybe(c.flag()), out="Out Indices")


@ops("accuracy")
def accuracy(c: Case) -> None:
    samples, k = c.integer(1, 9), c.integer(1, 3)
    indices, label = c.tensor([samples, k], "int64", 0, 4), c.tensor([samples, 1], "int64", 0, 4)
    c.op(Out=c.tensor([samples, k]), Indices=indices, Label=label, out="Accuracy Correct Total")


@trap("elementwise_add")
def aligns_either_operand_at_the_axis(c: Case) -> None:
    large, small = c.tensor([2, 3, 3]), f32([1, 20, 300])
    c.op(X=large, Y=small, axis=1)
    c.op(X=small, Y=large, axis=1)
    c.op(X=large, Y=small, axis=-1)


@trap("elementwise_add", releases="1.8 2.6")
def lets_trailing_ones_hang_over(c: Case) -> None:
    c.op(X=c.tensor([4, 2, 3]), Y=c.tensor([3, 1]), axis=2)


@trap("elementwise_mul", releases="2.6 3.3")
def mixes_0_d_and_one_element(c: Case) -> None:
    c.op(X=f32(3), Y=f32([2]))
    c.grad()


@trap("elementwise_div")
def truncates_integers(c: Case) -> None:
    c.op(X=i32([-7, 7]), Y=i32([2, -2]))


@trap("elementwise_floordiv")
def rounds_towards_zero_only_in_1_8(c: Case) -> None:
    x, y = i32([-7, 7, -6]), i32([2, -2, 2])
    c.op(X=x, Y=y)
    c.op("elementwise_mod", X=x, Y=y)


@trap("elementwise_max")
def shares_ties_only_in_3(c: Case) -> None:
    c.op(X=f32([1, 1, 2]), Y=f32([1, 2, 1]))
    c.grad()


@trap("equal")
def has_a_tolerance_before_3(c: Case) -> None:
    c.op(X=f32([1e-9, 1e-7, np.nan]), Y=f32([0, 0, np.nan]))


@trap("cast")
def truncates_towards_zero(c: Case) -> None:
    c.op(X=f32([-1.9, -0.5, 1.9]), in_dtype=CODES["float32"], out_dtype=CODES["int32"])


@trap("scale")
def truncates_scale_and_bias_for_integers(c: Case) -> None:
    c.op(X=i64([3]), scale=1.5, bias=0.7)


@trap("scale")
def prefers_the_tensor_and_can_add_first(c: Case) -> None:
    c.op(X=f32([1, -2]), ScaleTensor=f32([2]), scale=5.0, bias=1.0, bias_after_scale=False)


@trap("clip")
def passes_the_gradient_at_a_bound_only_in_3(c: Case) -> None:
    c.op(X=f32([-2, -1, 0, 1, 2]), min=-1.0, max=1.0)
    c.grad()


@trap("mul")
def keeps_the_outer_dims(c: Case) -> None:
    c.op(X=c.tensor([2, 3, 4]), Y=c.tensor([2, 2, 5, 1]), x_num_col_dims=2, y_num_col_dims=2)


@trap("matmul")
def gives_a_scalar_for_two_vectors(c: Case) -> None:
    c.op(X=f32([1, 2]), Y=f32([3, 4]), alpha=0.5)


@trap("matmul_v2")
def broadcasts_both_batches(c: Case) -> None:
    c.op(X=c.tensor([2, 1, 2, 3]), Y=c.tensor([3, 3, 2]))


@trap("reduce_sum")
def prefers_reduce_all_and_gives_a_scalar(c: Case) -> None:
    c.op(X=c.tensor([2, 3]), dim=[0], reduce_all=True)


@trap("reduce_sum", releases="2.6 3.3")
def takes_no_axes_as_all_and_axes_from_tensors(c: Case) -> None:
    x = c.tensor([2, 3, 2], "int32")
    c.op(X=x, dim=[])
    c.op(X=x, dim=Attr(pieces([0, -1])))


@trap("reduce_max")
def shares_the_gradient_among_ties_only_in_3(c: Case) -> None:
    c.op(X=f32([[3, 3, 1], [0, 2, 1]]), dim=[1])
    c.grad()


@trap("arg_max")
def takes_the_first_of_equals(c: Case) -> None:
    c.op(X=f32([[1, 5, 5], [2, 2, 2]]), axis=1, dtype=CODES["int64"])


@trap("top_k_v2")
def ranks_nan_highest(c: Case) -> None:
    c.op(X=f32([1, np.nan, INFINITY, -INFINITY]), k=3, out="Out Indices")


@trap("sum")
def and_its_neighbours_pass_on_the_lod(c: Case) -> None:
    product = c.op("mul", X=c.lod(c.tensor([5, 3]), [0, 2, 5]), Y=c.tensor([3, 2]))
    biased = c.op("elementwise_add", X=product, Y=c.tensor([2]))
    c.op(X=c.op("softmax", X=biased) + biased)


@trap("sum")
def updates_its_first_input_in_place(c: Case) -> None:
    c.steps = 2
    total = c.tensor([3])
    c.op(X=[total], out="Out=X")
    c.op("elementwise_add", X=total, Y=c.op(X=[total, c.tensor([3]), total]), out="Out=X")


def update_by(c: Case, arguments: Callable[[Var], dict[str, Any]]) -> None:
    """Passes an embedding's sparse gradient, in which a row repeats, through the op and on to sgd."""
    table = c.tensor([5, 2])
    c.op("lookup_table_v2", W=table, Ids=i64([3, 0, 3, 1]), is_sparse=True)
    gradient = c.op(out="-Out=X", **arguments(c.grad(wrt=table)[0]))
    c.op("sgd", Param=table, Grad=gradient, LearningRate=f32([1]), out="ParamOut=Param")


@trap("scale", releases="1.8 2.6")
def adds_the_bias_to_each_stored_row(c: Case) -> None:
    update_by(c, lambda gradient: {"X": gradient, "scale": 0.5, "bias": 1.0})


@trap("clip", releases="1.8 2.6")
def sums_sparse_rows_first_and_spares_the_others(c: Case) -> None:
    """Paddle cannot do this in place, and needs an output that is declared sparse: a second table's gradient."""
    tables = [c.tensor([5, 2]) for _ in range(2)]
    rows = [c.op("lookup_table_v2", W=table, Ids=i64([3, 0, 3, 1]), is_sparse=True)[0] for table in tables]
    c.op("elementwise_mul", X=rows[0], Y=rows[1])
    source, target = c.grad(wrt=tables)
    c.op(X=source, Target=target, min=0.125, max=0.5, out="-Out=Target")
    c.op("sgd", Param=tables[0], Grad=target, LearningRate=f32([1]), out="ParamOut=Param")


@trap("clip_by_norm", releases="1.8 2.6")
def sums_sparse_rows_first(c: Case) -> None:
    update_by(c, lambda gradient: {"X": gradient, "max_norm": 0.5})


@trap("elementwise_mul", releases="1.8 2.6")
def scales_sparse_rows(c: Case) -> None:
    update_by(c, lambda gradient: {"X": gradient, "Y": f32([3])})


@trap("sum", releases="1.8 2.6")
def joins_sparse_rows(c: Case) -> None:
    """The bias is added once for each stored row, and so shows that the sum is still sparse."""
    table = c.tensor([5, 2])
    rows = [c.op("lookup_table_v2", W=table, Ids=i64(ids), is_sparse=True)[0] for ids in ([3, 0], [1, 4])]
    c.op("elementwise_mul", X=rows[0], Y=rows[1])
    gradient = c.op("scale", X=c.grad(wrt=table), bias=1.0, out="-Out=X")
    c.op("sgd", Param=table, Grad=gradient, LearningRate=f32([1]), out="ParamOut=Param")


@trap("sum", releases="1.8 2.6")
def adds_sparse_rows_to_a_dense_tensor(c: Case) -> None:
    table = c.tensor([5, 2])
    c.op("lookup_table_v2", W=table, Ids=i64([3, 0, 3, 1]), is_sparse=True)
    c.op(X=[*c.grad(wrt=table), c.tensor([5, 2])])


@network(pir=True, fixed=True)
@network(releases="2.6", fixed=True)
def mixed_types(n: Network) -> Any:
    """The front end promotes by inserting casts, so no op meets two types."""
    single, double = (n.feed(n.tensor([2, 3], dtype)) for dtype in ("float32", "float64"))
    whole = n.feed(n.tensor([2, 3], "int64"))
    return [single + double, single * double, single - double.sum(), whole * 1.5, whole / 2, single > double]
