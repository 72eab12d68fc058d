"""Writes points.npz: three interleaved spirals, which no straight line can separate."""

from pathlib import Path

import numpy as np

POINTS = 384
rng = np.random.RandomState(0)
label = np.arange(POINTS) % 3
radius = rng.uniform(0.1, 1, POINTS)
angle = label * 2 * np.pi / 3 + radius * 5 + rng.normal(0, 0.15, POINTS)
point = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
np.savez_compressed(Path(__file__).with_name("points.npz"), point=point.astype("float32"), label=label[:, None])
