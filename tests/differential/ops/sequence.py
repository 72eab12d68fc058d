"""Embeddings, recurrent cells, and the ops on sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..case import Case
from ..draw import CODES, NUMBERS, Array, f32, i32, i64
from ..generators import ops, trap
from .loss import differentiate

ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")


def sequences(c: Case, offsets: list[int], row: Sequence[int], dtype: str = "float32", bound: float = 4) -> Array:
    return c.lod(c.tensor([offsets[-1], *row], dtype, -bound, bound), offsets)


def some_empty(c: Case, count: int | None = None) -> list[int]:
    """Offsets with empty sequences now and then, but never only such."""
    offsets = c.offsets(count, shortest=c.pick(0, 1, 1))
    return offsets if offsets[-1] else [*offsets[:-1], 1]


def grouped(c: Case, offsets: list[int]) -> list[list[int]]:
    """Two levels, with these as the inner one."""
    count = len(offsets) - 1
    return [sorted({0, c.integer(0, count), count}), offsets]


def differentiate_with_lod(c: Case, offsets: list[int]) -> None:
    """scull's gradient always has its input's LoD, and that of Paddle's recurrent ops seldom does."""
    for gradient in c.grad() if c.wants_gradient else []:
        if gradient.name.startswith("Input"):
            c.compared.remove(gradient.name)
            c.op("lod_reset", X=gradient, target_lod=offsets)


@ops("lookup_table+ lookup_table_v2+")
def lookup_table(c: Case) -> None:
    table, first = c.tensor([c.integer(1, 6), c.integer(1, 9)], c.dtype()), c.type == "lookup_table"
    dtype = "int64" if first or c.old else c.pick("int64", "int32")
    ids = c.tensor(c.shape(1, 3) + [1] * first, dtype, 0, len(table) - 1)
    if c.flag():
        c.lod(ids, [0, c.integer(0, len(ids)), len(ids)])
    c.strip_defaults = c.flag()
    c.op(W=c.state(table), Ids=ids, padding_idx=c.maybe(c.integer(0, len(table) - 1)))


def weights(c: Case, shape: Sequence[int], dtype: str) -> Array:
    array = c.tensor(shape, dtype, -0.5, 0.5)
    return c.state(array) if c.flag() else array


def hidden_size(c: Case) -> int:
    return c.pick(1, 2, 3, 5, 9)


@ops("lstm+")
def lstm(c: Case) -> None:
    offsets, size, dtype, peepholes = c.offsets(), hidden_size(c), c.dtype(), c.pick(None, True, False)
    given: dict[str, Any] = {
        slot: c.tensor([len(offsets) - 1, size], dtype, -1, 1) for slot in c.pick([], ["H0", "C0"])
    }
    given.update({f"{part}_activation": c.maybe(c.pick(*ACTIVATIONS), 0.3) for part in ("gate", "cell", "candidate")})
    c.strip_defaults = c.flag()
    c.op(
        out="Hidden Cell",
        Input=sequences(c, offsets, [4 * size], dtype, 1),
        Weight=weights(c, [size, 4 * size], dtype),
        Bias=weights(c, [1, (4 if peepholes is False else 7) * size], dtype),
        use_peepholes=peepholes,
        is_reverse=c.maybe(True),
        **given,
    )
    differentiate_with_lod(c, offsets)


def gru_operands(c: Case, size: int, dtype: str, activations: Sequence[Any]) -> dict[str, Any]:
    c.strip_defaults = c.flag()
    return {
        "Weight": weights(c, [size, 3 * size], dtype),
        "Bias": weights(c, [1, 3 * size], dtype) if c.flag(0.7) else None,
        "origin_mode": c.maybe(True),
        "activation": c.maybe(c.pick(*activations), 0.3),
        "gate_activation": c.maybe(c.pick(*activations), 0.3),
    }


@ops("gru+")
def gru(c: Case) -> None:
    offsets, size, dtype = c.offsets(), hidden_size(c), c.dtype()
    x, initial = sequences(c, offsets, [3 * size], dtype, 1), c.maybe(c.tensor([len(offsets) - 1, size], dtype, -1, 1))
    c.op(out="Hidden", Input=x, H0=initial, is_reverse=c.maybe(True), **gru_operands(c, size, dtype, ACTIVATIONS))
    differentiate_with_lod(c, offsets)
    if c.wants_gradient and initial is not None and not any(name.startswith("H0") for name in c.compared):
        c.skip()  # Unless it is asked for H0's gradient, Paddle leaves H0 out of the others.


@ops("gru_unit+")
def gru_unit(c: Case) -> None:
    rows, size, dtype = c.integer(1, 4), hidden_size(c), c.dtype()
    x, previous = c.tensor([rows, 3 * size], dtype, -1, 1), c.tensor([rows, size], dtype, -1, 1)
    c.op(out="Hidden Gate ResetHiddenPrev", Input=x, HiddenPrev=previous, **gru_operands(c, size, dtype, range(4)))


def stacked(c: Case, mode: str, x: Array, size: int, layers: int, directions: int, **arguments: Any) -> list[Any]:
    width, dtype, units = {"LSTM": 4, "GRU": 3}.get(mode, 1) * size, str(x.dtype), layers * directions
    depths = [x.shape[2]] * directions + [size * directions] * (units - directions)
    shapes = [[width, depth] for first in depths for depth in (first, size)] + [[width]] * (2 * units)
    states = [c.tensor([units, x.shape[1], size], dtype, -1, 1) for _ in range(2 if mode == "LSTM" else 1)]
    if c.wants_gradient and directions == 2 and arguments["SequenceLength"] is not None:
        states[0][1::2] = 0  # Paddle's gradient takes a padded sequence to start backwards from zeros.
    results = c.op(
        out=f"Out State*{len(states)} -DropoutState",
        Input=x,
        PreState=states,
        WeightList=[c.state(c.tensor(shape, dtype, -0.5, 0.5)) for shape in shapes],
        mode=mode,
        input_size=x.shape[2],
        hidden_size=size,
        num_layers=layers,
        is_bidirec=directions == 2,
        **arguments,
    )
    return results[:-1]


@ops("rnn+")
def rnn(c: Case) -> None:
    x = c.tensor(c.integers(3, 1, 4), c.dtype(), -1, 1)
    lengths = c.maybe(c.tensor([x.shape[1]], "int32", 1, len(x)))
    attrs = {"is_test": not c.wants_gradient and c.flag(), "dropout_prob": c.pick(0.0, 0.0, 0.25), "seed": 7}
    mode = c.pick("LSTM", "GRU", "RNN_TANH", "RNN_RELU")
    results = stacked(c, mode, x, c.integer(1, 3), c.integer(1, 3), c.integer(1, 2), SequenceLength=lengths, **attrs)
    if c.wants_gradient:
        c.grad(of=results, wrt=[given.value for given in c.given.values() if given.value.dtype.kind == "f"])


@ops("sequence_pool+")
def sequence_pool(c: Case) -> None:
    offsets = some_empty(c)
    x = sequences(c, offsets, c.shape(1, 2), "float32" if c.old else c.dtype())
    if c.flag(0.3):
        c.lod(x, *grouped(c, offsets))
    pool, is_test = c.pick("AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"), not c.wants_gradient and c.flag()
    out = "Out MaxIndex" if pool == "MAX" and not is_test else "Out"
    c.op(out=out, X=x, pooltype=pool, pad_value=c.maybe(c.real()), is_test=is_test)


@ops("sequence_conv+")
def sequence_conv(c: Case) -> None:
    width, dtype, length = c.integer(1, 4), "float32", c.integer(1, 4)  # Paddle's float64 kernel always fails.
    start, learned = c.integer(1 - length, 0), length > 1 and c.flag(0.3)
    c.op(
        X=sequences(c, c.offsets() if learned else some_empty(c), [width], dtype),
        Filter=weights(c, [length * width, c.integer(1, 4)], dtype),
        PaddingData=c.tensor([length - 1, width], dtype) if learned else None,
        paddingTrainable=learned,
        # Paddle's gradient fails, or is not that of its result, for a window that leaves out the row itself.
        contextStart=start if learned or c.wants_gradient else start + c.pick(0, 0, -2, 2),
        contextLength=length,
    )


@ops("sequence_softmax+")
def sequence_softmax(c: Case) -> None:
    c.op(X=sequences(c, some_empty(c), c.pick([1], []), c.dtype()))


@ops("sequence_expand+")
def sequence_expand(c: Case) -> None:
    offsets, dtype = some_empty(c), c.dtype(NUMBERS)
    levels = grouped(c, offsets) if c.flag() else [offsets]
    level = c.integer(-1, len(levels) - 1)
    count, row = len(levels[level]) - 1, c.shape(1, 2)
    x = sequences(c, c.offsets(count), row, dtype) if c.flag() else c.tensor([count, *row], dtype)
    c.op(X=x, Y=c.lod(c.tensor([offsets[-1], 1], dtype), *levels), ref_level=level)
    differentiate(c, x)


@ops("sequence_expand_as+")
def sequence_expand_as(c: Case) -> None:
    offsets, dtype = c.offsets(), c.dtype(NUMBERS)
    x = c.tensor([len(offsets) - 1, *c.shape(1, 2)], dtype)
    c.op(X=x, Y=sequences(c, offsets, [1], dtype))
    differentiate(c, x)


@ops("sequence_concat+")
def sequence_concat(c: Case) -> None:
    count, row, dtype = c.integer(1, 3), c.shape(1, 2), c.dtype(NUMBERS)
    parts = [sequences(c, some_empty(c, count), row, dtype) for _ in range(c.integer(2, 3))]
    c.op(X=parts)
    differentiate(c, *parts)  # Paddle misplaces the gradients unless all are wanted.


@ops("sequence_pad+")
def sequence_pad(c: Case) -> None:
    row, dtype = c.shape(1, 2), c.dtype(NUMBERS)
    x = sequences(c, some_empty(c), row, dtype)
    c.op(out="Out Length", X=x, PadValue=c.tensor(c.pick([1], row), dtype), padded_length=c.pick(-1, 4, 6))
    differentiate(c, x)


@ops("sequence_unpad+")
def sequence_unpad(c: Case) -> None:
    x = c.tensor(c.shape(2, 4), c.dtype(NUMBERS))
    lengths = c.tensor([len(x)], "int64", 1, x.shape[1])
    c.op(X=x, Length=c.constant(lengths) if c.flag(0.3) else lengths)


@ops("sequence_mask")
def sequence_mask(c: Case) -> None:
    lengths = c.tensor(c.shape(1, 3), c.dtype(NUMBERS), 1, 5)
    width = c.maybe(i32([c.integer(1, 6)]), 0.3)
    code = CODES[c.pick("int64", "int32", "float32", "float64", "bool")]
    c.op(out="Y", X=lengths, MaxLenTensor=width, maxlen=c.pick(-1, 3, 6), out_dtype=code)


@ops("sequence_reverse+")
def sequence_reverse(c: Case) -> None:
    c.op(out="Y", X=sequences(c, some_empty(c), c.shape(1, 2), c.dtype((*NUMBERS, "uint8"))))


@ops("sequence_reshape+")
def sequence_reshape(c: Case) -> None:
    x = sequences(c, [2 * offset for offset in c.offsets()], [6], c.dtype(NUMBERS))
    c.op(X=x, new_dim=c.pick(1, 3, 4, 6, 12))


@ops("lod_reset+")
def lod_reset(c: Case) -> None:
    offsets, way = c.offsets(), c.pick("attribute", "data", "lod", "append")
    x = c.lod(c.tensor([offsets[-1], 2], c.dtype(NUMBERS)), [0, offsets[-1]])
    if way == "lod":
        c.op(X=x, Y=c.lod(c.tensor([offsets[-1], 1], x.dtype), *grouped(c, offsets)))
    elif way == "append":
        c.op(X=x, target_lod=list(range(offsets[-1] + 1)), append=True)
    else:
        c.op(X=x, Y=i32(offsets) if way == "data" else None, target_lod=offsets if way == "attribute" else None)
    differentiate(c, x)


@ops("im2sequence+")
def im2sequence(c: Case) -> None:
    x = c.tensor([c.integer(1, 3), c.integer(1, 2), *c.integers(2, 3, 6)])
    given: dict[str, Any] = {"strides": c.maybe(c.integers(2, 1, 3)), "paddings": c.maybe(c.integers(4, 0, 2))}
    if not c.wants_gradient and c.flag(0.3):
        given.update(Y=c.tensor([len(x), 2], "int32", 5, 6).astype("float32"), out_stride=c.pick([1, 2], [2, 2]))
    c.op(X=x, kernels=c.integers(2, 1, 3), **given)


def tagged(c: Case) -> dict[str, Array]:
    tags, dtype = c.integer(1, 5), c.dtype()
    if c.flag():
        offsets = c.offsets()
        given = {"Emission": sequences(c, offsets, [tags], dtype)}
        given["Label"] = c.lod(c.tensor([offsets[-1], 1], "int64", 0, tags - 1), offsets)
    else:
        count, steps = c.integers(2, 1, 4)
        given = {"Emission": c.tensor([count, steps, tags], dtype), "Length": c.tensor([count, 1], "int64", 1, steps)}
        given["Label"] = c.tensor([count, steps, 1], "int64", 0, tags - 1)
    return {**given, "Transition": c.tensor([tags + 2, tags], dtype, -2, 2)}


@ops("linear_chain_crf+")
def linear_chain_crf(c: Case) -> None:
    given = tagged(c)
    c.op(c.type, out="LogLikelihood Alpha TransitionExps" + " EmissionExps" * ("Length" not in given), **given)
    differentiate(c, given["Emission"], given["Transition"])


@ops("crf_decoding")
def crf_decoding(c: Case) -> None:
    given = tagged(c)
    if c.flag():
        del given["Label"]
    c.op(c.type, out="ViterbiPath", **given)


@ops("ctc_align")
def ctc_align(c: Case) -> None:
    dtype, attrs = c.pick("int32", "int64"), {"blank": c.maybe(1), "merge_repeated": c.maybe(False)}
    if c.flag():
        offsets = c.offsets(longest=6)
        tokens = c.tensor([offsets[-1], 1], dtype, 0, 2)
        tokens[c.integer(0, len(tokens) - 1)] = 2  # With nothing left, Paddle's LoD does not fit its result.
        c.op(c.type, out="Output", Input=c.lod(tokens, offsets), **attrs)
    else:
        tokens = c.tensor(c.integers(2, 1, 6), dtype, 0, 2)
        lengths = c.tensor([len(tokens), 1], dtype, 0, tokens.shape[1])
        c.op(c.type, out="Output OutputLength", Input=tokens, InputLength=lengths, padding_value=c.maybe(-1), **attrs)


@trap("lookup_table")
def replaces_the_last_axis_and_zeroes_the_padding(c: Case) -> None:
    c.op(W=f32([[1, 2], [3, 4]]), Ids=i64([[1], [0], [1]]), padding_idx=1)
    c.grad()


@trap("lookup_table_v2")
def appends_an_axis(c: Case) -> None:
    c.op(W=f32([[1, 2], [3, 4]]), Ids=i64([[1], [0]]))


@trap("lstm")
def has_peepholes_by_default_and_keeps_reversed_rows_in_place(c: Case) -> None:
    c.strip_defaults = True
    x = sequences(c, [0, 2, 5], [8], bound=1)
    c.op(out="Hidden Cell", Input=x, Weight=c.tensor([2, 8]), Bias=c.tensor([1, 14], low=-1, high=1), is_reverse=True)


@trap("gru")
def has_two_matrices_in_its_weight(c: Case) -> None:
    c.op(out="Hidden", Input=sequences(c, [0, 3], [6], bound=1), Weight=f32(np.arange(12).reshape(2, 6) / 8 - 0.5))


@trap("gru_unit")
def keeps_the_state_by_the_update_gate_in_origin_mode(c: Case) -> None:
    given = {"Input": f32([[2, 0, 1]]), "HiddenPrev": f32([[-1]]), "Weight": f32([[0.5, 1, 2]])}
    c.op(c.type, out="Hidden", origin_mode=True, activation=2, gate_activation=1, **given)


@trap("rnn")
def lists_biases_last_and_resets_after_the_product(c: Case) -> None:
    stacked(c, "GRU", c.tensor([3, 1, 2], low=-1, high=1), 2, 2, 2, is_test=True)


@trap("rnn")
def starts_backwards_at_each_sequences_own_end(c: Case) -> None:
    stacked(c, "LSTM", c.tensor([4, 3, 2], low=-1, high=1), 2, 1, 2, SequenceLength=i32([2, 4, 1]), is_test=True)


@trap("sequence_pool")
def divides_by_the_root_and_pads_empty_sequences(c: Case) -> None:
    c.op(X=c.lod(f32([[1], [2], [3], [4]]), [0, 0, 4]), pooltype="SQRT", pad_value=7.0)


@trap("sequence_pad")
def pads_to_the_longest(c: Case) -> None:
    c.op(out="Out Length", X=c.lod(f32([[1], [2], [3]]), [0, 1, 3]), PadValue=f32([9]), padded_length=-1)


@trap("sequence_mask")
def is_as_wide_as_the_longest(c: Case) -> None:
    c.op(out="Y", X=i64([1, 3, 0]), maxlen=-1, out_dtype=CODES["int64"])


@trap("sequence_conv")
def sees_zeros_outside_its_own_sequence(c: Case) -> None:
    x = c.lod(f32([[1], [2], [3]]), [0, 2, 3])
    c.op(X=x, Filter=f32([[1], [10], [100]]), contextStart=-1, contextLength=3)


@trap("crf_decoding")
def marks_agreement_when_given_labels(c: Case) -> None:
    emission, label = c.lod(f32([[0, 1], [1, 0], [0, 0]]), [0, 3]), c.lod(i64([[1], [1], [0]]), [0, 3])
    c.op(out="ViterbiPath", Emission=emission, Transition=f32([[0, 0], [1, 0], [0, 0], [0, 0]]), Label=label)


@trap("sequence_pool")
def gets_its_lod_through_other_ops(c: Case) -> None:
    x = c.op("mul", X=sequences(c, [0, 1, 3], [2]), Y=c.tensor([2, 2]))
    x = c.op("softmax", X=c.op("elementwise_add", X=x, Y=c.tensor([2])))
    c.op(X=c.op("concat", X=[*c.op("sum", X=x + x), *x], axis=1), pooltype="SUM")
