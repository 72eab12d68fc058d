"""Common encoders and vision networks at their usual sizes, written as their users write them in Paddle."""

from __future__ import annotations

from typing import Any

import paddle
from paddle import nn


class Encoder(nn.Layer):  # type: ignore[misc]
    """BERT's layout, with a head that classifies the sentence. Tokens with the id 0 are padding."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.words, self.places, self.norm = nn.Embedding(8000, width), nn.Embedding(512, width), nn.LayerNorm(width)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(width, 12, 4 * width, activation="gelu"), layers
        )
        self.pooler, self.head = nn.Linear(width, width), nn.Linear(width, 16)

    def forward(self, ids: Any) -> Any:
        mask = (ids == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        hidden = self.norm(self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1])))
        return self.head(paddle.tanh(self.pooler(self.encoder(hidden, mask)[:, 0])))


class VisionBlock(nn.Layer):  # type: ignore[misc]
    """Unlike Paddle's own layer, it makes the queries, keys and values with one product."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.norm, self.qkv, self.project = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Any) -> Any:
        tokens, size = x.shape[1], self.width // self.heads
        qkv = self.qkv(self.norm(x)).reshape([-1, tokens, 3, self.heads, size]).transpose([2, 0, 3, 1, 4])
        weights = nn.functional.softmax(qkv[0].matmul(qkv[1].transpose([0, 1, 3, 2])) * size**-0.5)
        x = x + self.project(weights.matmul(qkv[2]).transpose([0, 2, 1, 3]).reshape([-1, tokens, self.width]))
        return x + self.mlp(x)


class VisionTransformer(nn.Layer):  # type: ignore[misc]
    """ViT-S/16."""

    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.patches = nn.Conv2D(3, width, 16, 16)
        self.token, self.places = self.create_parameter([1, 1, width]), self.create_parameter([1, 197, width])
        self.blocks = nn.Sequential(*(VisionBlock(width, 6) for _ in range(12)), nn.LayerNorm(width))
        self.head = nn.Linear(width, 1000)

    def forward(self, image: Any) -> Any:
        patches = self.patches(image).flatten(2).transpose([0, 2, 1])
        x = paddle.concat([self.token.expand([paddle.shape(image)[0], -1, -1]), patches], axis=1)
        return self.head(self.blocks(x + self.places)[:, 0])


class ChannelNorm(nn.LayerNorm):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return super().forward(x.transpose([0, 2, 3, 1])).transpose([0, 3, 1, 2])


class ConvNeXtBlock(nn.Layer):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise, self.gamma = nn.Conv2D(width, width, 7, padding=3, groups=width), self.create_parameter([width])
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Any) -> Any:
        return x + (self.gamma * self.mlp(self.depthwise(x).transpose([0, 2, 3, 1]))).transpose([0, 3, 1, 2])


def convnext_tiny() -> Any:
    layers = [nn.Conv2D(3, 96, 4, 4), ChannelNorm(96)]
    for width, depth in ((96, 3), (192, 3), (384, 9), (768, 3)):
        if width > 96:
            layers += [ChannelNorm(width // 2), nn.Conv2D(width // 2, width, 2, 2)]
        layers += [ConvNeXtBlock(width) for _ in range(depth)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.LayerNorm(768), nn.Linear(768, 1000))


def conv_silu(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    convolution = nn.Conv2D(inputs, outputs, size, stride, size // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), nn.Silu())


class CrossStage(nn.Layer):  # type: ignore[misc]
    """YOLOv8's C2f."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half, self.shortcut = outputs // 2, shortcut
        self.first, self.last = conv_silu(inputs, outputs, 1), conv_silu((2 + depth) * half, outputs, 1)
        self.blocks = nn.LayerList(nn.Sequential(*(conv_silu(half, half, 3) for _ in range(2))) for _ in range(depth))

    def forward(self, x: Any) -> Any:
        parts = self.first(x).split(2, axis=1)
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.shortcut else block(parts[-1]))
        return self.last(paddle.concat(parts, axis=1))


class Yolo(nn.Layer):  # type: ignore[misc]
    """YOLOv8n, up to each cell's four distances and 80 scores."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_silu(3, 16, 3, 2)
        self.stages = nn.LayerList(
            nn.Sequential(conv_silu(width // 2, width, 3, 2), CrossStage(width, width, depth, shortcut=True))
            for width, depth in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.squeeze, self.pool, self.mix = conv_silu(256, 128, 1), nn.MaxPool2D(5, 1, 2), conv_silu(512, 256, 1)
        self.enlarge = nn.Upsample(scale_factor=2)
        self.shrink = nn.LayerList(conv_silu(width, width, 3, 2) for width in (64, 128))
        self.neck = nn.LayerList(CrossStage(*widths) for widths in ((384, 128), (192, 64), (192, 128), (384, 256)))
        self.boxes, self.classes = (
            nn.LayerList(
                nn.Sequential(conv_silu(width, size, 3), conv_silu(size, size, 3), nn.Conv2D(size, size, 1))
                for width in (64, 128, 256)
            )
            for size in (64, 80)
        )

    def forward(self, image: Any) -> Any:
        fine = self.stages[1](self.stages[0](self.stem(image)))
        middle = self.stages[2](fine)
        pooled = [self.squeeze(self.stages[3](middle))]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        coarse = self.mix(paddle.concat(pooled, axis=1))
        middle = self.neck[0](paddle.concat([self.enlarge(coarse), middle], axis=1))
        fine = self.neck[1](paddle.concat([self.enlarge(middle), fine], axis=1))
        middle = self.neck[2](paddle.concat([self.shrink[0](fine), middle], axis=1))
        coarse = self.neck[3](paddle.concat([self.shrink[1](middle), coarse], axis=1))
        boxes, scores = (
            paddle.concat([heads[level](x).flatten(2) for level, x in enumerate((fine, middle, coarse))], axis=2)
            for heads in (self.boxes, self.classes)
        )
        bins = nn.functional.softmax(boxes.reshape([0, 4, 16, -1]), axis=2)
        distances = (bins * paddle.arange(16, dtype="float32").reshape([16, 1])).sum(axis=2)
        return paddle.concat([distances, nn.functional.sigmoid(scores)], axis=1)
