"""Measures that a script gathers from fetched arrays, over many steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._unsupported import MissingNames, missing_names, refuse

__all__ = ["Accuracy", "Auc", "ChunkEvaluator", "CompositeMetric", "EditDistance", "MetricBase", "Precision", "Recall"]


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _number(value: Any) -> float:
    return float(np.asarray(value).item())


class MetricBase(MissingNames):
    """A metric's state is its public attributes."""

    def __init__(self, name: str | None) -> None:
        self._name = name or type(self).__name__

    def _states(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def reset(self) -> None:
        for key, value in self._states().items():
            is_number = isinstance(value, (int, float, np.generic))
            zero = np.zeros_like(value) if isinstance(value, np.ndarray) else type(value)() if is_number else None
            setattr(self, key, zero)

    def get_config(self) -> dict[str, Any]:
        return {"name": self._name, "states": self._states()}

    def __str__(self) -> str:
        return self._name


class CompositeMetric(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[Any] = []

    def add_metric(self, metric: MetricBase) -> None:
        self._metrics.append(metric)

    def reset(self) -> None:
        for metric in self._metrics:
            metric.reset()

    def update(self, preds: Any, labels: Any) -> None:
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[Any]:
        return [metric.eval() for metric in self._metrics]


class Accuracy(MetricBase):
    """The mean of the batches' accuracies, each with its weight."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value = self.weight = 0.0

    def update(self, value: Any, weight: Any) -> None:
        self.value += _number(value) * _number(weight)
        self.weight += _number(weight)

    def eval(self) -> float:
        if self.weight == 0:
            raise ValueError("the metric has no data; call update first")
        return self.value / self.weight


class _OfTwoClasses(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        said, is_so = np.rint(preds).ravel() == 1, np.ravel(labels) == 1
        self.tp += int(np.sum(said & is_so))
        self.fp += int(np.sum(said & ~is_so))
        self.fn += int(np.sum(~said & is_so))


class Precision(_OfTwoClasses):
    def eval(self) -> float:
        return _share(self.tp, self.tp + self.fp)


class Recall(_OfTwoClasses):
    def eval(self) -> float:
        return _share(self.tp, self.tp + self.fn)


class ChunkEvaluator(MetricBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks = self.num_label_chunks = self.num_correct_chunks = 0.0

    def update(self, num_infer_chunks: Any, num_label_chunks: Any, num_correct_chunks: Any) -> None:
        self.num_infer_chunks += _number(num_infer_chunks)
        self.num_label_chunks += _number(num_label_chunks)
        self.num_correct_chunks += _number(num_correct_chunks)

    def eval(self) -> tuple[float, float, float]:
        """Precision, recall and F1."""
        precision = _share(self.num_correct_chunks, self.num_infer_chunks)
        recall = _share(self.num_correct_chunks, self.num_label_chunks)
        return precision, recall, _share(2 * precision * recall, precision + recall)


class EditDistance(MetricBase):
    def __init__(self, name: str | None) -> None:
        super().__init__(name)
        self.total_distance = self.seq_num = self.instance_error = 0.0

    def update(self, distances: Any, seq_num: Any) -> None:
        self.total_distance += float(np.sum(distances))
        self.seq_num += _number(seq_num)
        self.instance_error += _number(seq_num) - int(np.sum(np.equal(distances, 0)))

    def eval(self) -> tuple[float, float]:
        """The mean distance, and the share of sequences with any error."""
        if self.seq_num == 0:
            raise ValueError("the metric has no data; call update first")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num


class Auc(MetricBase):
    """The area under the ROC curve. The second column of `preds` is the chance of a positive."""

    def __init__(self, name: str | None, curve: str = "ROC", num_thresholds: int = 4095) -> None:
        refuse("Auc", "use ROC", curve=curve != "ROC")
        super().__init__(name)
        self.counts = np.zeros((2, num_thresholds + 1))  # Of negatives and of positives, by score.

    def update(self, preds: Any, labels: Any) -> None:
        chances = np.asarray(preds)[:, 1].astype("float64")
        if not np.all((chances >= 0) & (chances <= 1)):
            raise ValueError("Auc: a prediction lies outside 0 to 1; give probabilities")
        bins = (chances * (self.counts.shape[1] - 1)).astype("int64")
        np.add.at(self.counts, ((np.ravel(labels) != 0).astype("int64"), bins), 1)

    def eval(self) -> float:
        negatives, positives = self.counts[:, ::-1]
        return _share(float(negatives @ (positives.cumsum() - positives / 2)), negatives.sum() * positives.sum())


__getattr__ = missing_names(__name__)
