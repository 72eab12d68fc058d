"""Of paddle.metric, the function that a static program uses."""

from ._unsupported import missing_names
from .fluid.layers import accuracy

__all__ = ["accuracy"]

__getattr__ = missing_names(__name__)
