"""Of paddle.nn, what a static program needs: functions, initializers and limits on gradients."""

from __future__ import annotations

from .._unsupported import missing_names
from ..fluid import clip as _clip
from . import functional, initializer

__all__ = ["ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "functional", "initializer"]

ClipGradByGlobalNorm = _clip.GradientClipByGlobalNorm
ClipGradByNorm = _clip.GradientClipByNorm
ClipGradByValue = _clip.GradientClipByValue

__getattr__ = missing_names(__name__)
