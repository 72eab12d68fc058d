"""The optimizers, on dense gradients and on the sparse ones of embeddings."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..case import Case, Var
from ..draw import Array, f32, i64
from ..generators import ops, trap


def sparse_gradient(c: Case, table: Array, ids: Array, **attrs: Any) -> Var:
    c.op("lookup_table_v2", W=c.state(table), Ids=ids, is_sparse=True, **attrs)
    return c.grad(wrt=table)[0]


def step(c: Case, param: Array, state: dict[str, Array], **arguments: Any) -> None:
    outputs = " ".join(f"{slot}Out={slot}" for slot in ["Param", *state])
    c.op(c.type, out=outputs, Param=param, **state, **arguments)


def operands(c: Case, dtype: str, dense: bool = False) -> tuple[Array, dict[str, Any]]:
    """A parameter, and its gradient and learning rate."""
    c.steps = c.integer(1, 3)
    c.strip_defaults = c.flag(0.3)
    rate = c.tensor(c.pick([1], [1] if c.old else []), dtype, 0.1, 1)
    if dense or c.flag():
        param = c.tensor(c.shape(1, 3, 7), dtype)
        return param, {"Grad": c.tensor(param.shape, dtype), "LearningRate": rate}
    param = c.tensor([c.integer(1, 6), c.integer(1, 11)], dtype)
    ids = c.tensor([c.integer(1, 6)], "int64", 0, len(param) - 1)
    if c.type in ("momentum", "rmsprop") and len(set(ids)) == len(ids):
        ids.sort()  # Paddle searches the rows as if they were sorted, which they are only if some repeat.
    return param, {"Grad": sparse_gradient(c, param, ids), "LearningRate": rate}


def like(c: Case, param: Array, low: float = -1, high: float = 1) -> Array:
    return c.tensor(param.shape, param.dtype, low, high)


@ops("sgd")
def sgd(c: Case) -> None:
    param, given = operands(c, c.dtype())
    step(c, param, {}, **given)


@ops("momentum")
def momentum(c: Case) -> None:
    param, given = operands(c, c.dtype())
    if c.flag():
        given.update(regularization_method="l2_decay", regularization_coeff=c.real(0, 1))
    given.update(mu=c.real(0, 1), use_nesterov=c.maybe(c.flag()), rescale_grad=c.maybe(0.5))
    step(c, param, {"Velocity": like(c, param)}, **given)


@ops("adagrad")
def adagrad(c: Case) -> None:
    param, given = operands(c, c.dtype())
    step(c, param, {"Moment": like(c, param, 0.1)}, epsilon=c.maybe(c.real(0, 1)), **given)


@ops("rmsprop")
def rmsprop(c: Case) -> None:
    param, given = operands(c, "float32" if c.old else c.dtype())
    state = {"Moment": like(c, param), "MeanSquare": like(c, param, 1, 2), "MeanGrad": like(c, param, -0.5, 0.5)}
    given.update({name: c.maybe(c.real(0.1, 0.9)) for name in ("epsilon", "decay", "momentum")})
    step(c, param, state, centered=c.maybe(c.flag(0.8)), **given)


@ops("adam adamw")
def adam(c: Case) -> None:
    dtype, decays = c.dtype(), c.type == "adamw" and c.flag(0.7)
    param, given = operands(c, dtype, dense=decays)  # Paddle crashes when it decays with a sparse gradient.
    state = {"Moment1": like(c, param), "Moment2": like(c, param, 0.1)}
    state.update({name: c.tensor([1], dtype, 0.1, 0.9) for name in ("Beta1Pow", "Beta2Pow")})
    for name in ("beta1", "beta2", "epsilon"):
        given[name] = c.maybe(c.real(0.1, 0.9), 0.7)
        if not (c.old and name == "epsilon"):
            given[name.title() + "Tensor"] = c.maybe(c.tensor([1], "float32", 0.1, 0.9), 0.2)
    given.update(lazy_mode=c.maybe(c.flag(0.8)), use_global_beta_pow=c.maybe(True, 0.2))
    given["SkipUpdate"] = c.maybe(np.array([c.flag()]), 0 if c.old else 0.3)
    if c.type == "adamw":
        given.update(coeff=c.maybe(c.real(0, 0.5)), with_decay=decays or c.maybe(False), lr_ratio=c.maybe(0.5))
    if c.release >= "3.3" and c.flag(0.3):
        given["amsgrad"], state["Moment2Max"] = True, like(c, param, 0.1)
    step(c, param, state, **given)


@ops("merge_selected_rows get_tensor_from_selected_rows")
def stored_rows(c: Case) -> None:
    table = c.tensor([c.integer(1, 6), c.integer(1, 5)], c.dtype())
    rows = [sparse_gradient(c, table, c.tensor([c.integer(1, 8)], "int64", 0, len(table) - 1))]
    if c.type == "merge_selected_rows":
        rows = c.op(X=rows)
    c.op("get_tensor_from_selected_rows", X=rows)


def fresh_adam(c: Case, param: Array, gradient: Array | Var, **attrs: Any) -> None:
    state = {"Moment1": 0 * param, "Moment2": 0 * param, "Beta1Pow": f32([0.9]), "Beta2Pow": f32([0.999])}
    step(c, param, state, Grad=gradient, LearningRate=f32([0.5]), **attrs)


@trap("adam")
def corrects_epsilon_from_paddle_2_on(c: Case) -> None:
    fresh_adam(c, f32([1, 2]), f32([1e-3, 1]), epsilon=1e-3)


@trap("adam")
def advances_its_own_powers_after_the_step(c: Case) -> None:
    c.steps = 3
    fresh_adam(c, f32([1, 2]), f32([0.5, -1]))


@trap("adam")
def advances_the_powers_first_if_sparse(c: Case) -> None:
    table = f32([[1], [2], [3]])
    fresh_adam(c, table, sparse_gradient(c, table, i64([2, 0, 2])))


@trap("adam")
def leaves_other_rows_alone_if_lazy(c: Case) -> None:
    table = f32([[1], [2], [3]])
    state = {"Moment1": table / 2, "Moment2": table / 4, "Beta1Pow": f32([0.5]), "Beta2Pow": f32([0.5])}
    step(c, table, state, Grad=sparse_gradient(c, table, i64([1])), LearningRate=f32([0.5]), lazy_mode=True)


@trap("adamw")
def decays_before_the_step(c: Case) -> None:
    fresh_adam(c, f32([1, 2]), f32([0.5, -1]), coeff=0.5, with_decay=True)


@trap("adagrad")
def adds_epsilon_outside_the_root(c: Case) -> None:
    step(c, f32([1, 2]), {"Moment": f32([0, 3])}, Grad=f32([2, 1]), LearningRate=f32([1]), epsilon=0.5)


@trap("momentum")
def ignores_rescale_grad_if_dense_and_looks_ahead_with_the_new_velocity(c: Case) -> None:
    attrs = {"mu": 0.5, "use_nesterov": True, "rescale_grad": 0.25}
    step(c, f32([1, 2]), {"Velocity": f32([1, -1])}, Grad=f32([2, 1]), LearningRate=f32([1]), **attrs)


@trap("momentum")
def moves_the_rows_that_a_sparse_gradient_lacks(c: Case) -> None:
    table = f32([[1], [2], [3]])
    step(c, table, {"Velocity": table / 2}, Grad=sparse_gradient(c, table, i64([1, 1])), LearningRate=f32([1]), mu=0.5)


@trap("sgd")
def trains_the_padding_row_if_sparse(c: Case) -> None:
    table = f32([[1], [2], [3]])
    step(c, table, {}, Grad=sparse_gradient(c, table, i64([1, 2, 2]), padding_idx=1), LearningRate=f32([1]))
