"""PaddleX's models as functions of tensors. Their own forward methods take lists of arrays, and cannot be exported."""

from __future__ import annotations

from typing import Any

import paddle
from paddle import nn


class Graph(nn.Layer):  # type: ignore[misc]
    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net


class Text(Graph):
    """A detector or a recogniser."""

    def forward(self, x: Any) -> Any:
        return self.net.head(self.net.model(x))


class Table(Graph):
    """PaddleX's loop overwrites its own counter, `_`, which a while op cannot bear. This one takes the same steps."""

    def forward(self, x: Any) -> Any:
        config, head = self.net.config, self.net.head
        picture, batch = self.net.backbone(x), paddle.shape(x)[0]
        state, word = paddle.zeros([batch, config.hidden_size]), paddle.zeros([batch], "int64")
        scores, words = [], []
        for _ in range(paddle.full([], config.max_text_length + 1, "int64")):
            state = head.structure_attention_cell(state, picture, nn.functional.one_hot(word, config.out_channels))[0]
            score = head.structure_generator(state)
            word = score.argmax(axis=1)
            scores.append(score)
            words.append(word)
            if (paddle.stack(words, axis=1) == config.out_channels - 1).any(axis=1).all():
                break
        return nn.functional.softmax(paddle.stack(scores, axis=1))


class Formula(Graph):
    """PaddleX's loop keeps its cache in Python, so this one takes PaddleX's steps in a while op."""

    def forward(self, x: Any) -> Any:
        text = self.net.config.text_config
        picture = self.net.model.encoder(x)
        batch, zero = paddle.shape(x)[0], paddle.zeros([], "int64")
        crossing = [
            {"cross_k": each._shape(each.k_proj(picture)), "cross_v": each._shape(each.v_proj(picture))}
            for each in (layer.encoder_attn for layer in self.net.model.decoder.layers)
        ]

        def goes_on(step: Any, word: Any, ended: Any, *_: Any) -> Any:
            return (step < text.max_position_embeddings - 1) & ~ended.all()

        def turn(step: Any, word: Any, ended: Any, scores: Any, words: Any, *past: Any) -> list[Any]:
            cache = [dict(crossing[i], self_k=past[2 * i], self_v=past[2 * i + 1]) for i in range(len(crossing))]
            logits = self.net._decode_step(word, picture, cache, step)
            word = paddle.where(ended, paddle.full_like(word, text.pad_token_id), logits.argmax(axis=2))
            scores, words = paddle.concat([scores, logits], axis=1), paddle.concat([words, word], axis=1)
            present = [layer[name] for layer in cache for name in ("self_k", "self_v")]
            return [step + 1, word, ended | (word == text.eos_token_id), scores, words, *present]

        heads = text.decoder_attention_heads
        start = [
            zero,
            paddle.full([batch, 1], text.decoder_start_token_id, "int64"),
            paddle.zeros([batch, 1], "bool"),
            paddle.zeros([batch, zero, text.vocab_size]),
            paddle.zeros([batch, zero], "int64"),
            *[paddle.zeros([batch, heads, zero, text.d_model // heads]) for _ in range(2 * len(crossing))],
        ]
        return paddle.static.nn.while_loop(goes_on, turn, start)[3:5]


class Layout(Graph):
    def forward(self, image: Any, im_shape: Any, scale_factor: Any) -> Any:
        found = self.net.model(image)
        head = found["intermediate_reference_points"][:, -1], found["intermediate_logits"][:, -1]
        return self.net.post_process(head, found["out_order_logits"][:, -1], im_shape, scale_factor, None)


def transpose_leading_axes(x: Any, perm: list[int]) -> Any:
    """PP-DocLayoutV3 orders four axes of five. Dygraph leaves the last in place, and Paddle's predictor refuses."""
    return paddle.transpose(x, [*perm, *range(len(perm), x.ndim)])
