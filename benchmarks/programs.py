"""Small programs in Paddle's text form, and their feeds, made with the standard library alone."""

import array
import struct
import zipfile
from pathlib import Path
from typing import Iterable, Sequence


def attribute(name: str, value: object) -> str:
    field = {int: "INT i", float: "FLOAT f", list: "INTS ints"}[type(value)]
    return f'attrs {{ name: "{name}" type: {field}: {value} }}'


def npy(shape: Sequence[int], values: Iterable[float]) -> bytes:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {tuple(shape)}}}".ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + array.array("f", values).tobytes()


class Program:
    """A chain of ops from the input x, with the startup program of its weights."""

    def __init__(self, folder: Path, shape: list[int], dtype: str = "FP32") -> None:
        self.folder = folder
        self.shape = shape
        self.dtype = dtype
        self.lines: dict[str, list[str]] = {"main": [], "startup": []}
        self.count = 0
        self.last = self.declare("main", "x", [-1] * len(shape))

    def declare(self, program: str, name: str, shape: list[int], persistable: bool = False) -> str:
        tensor = f"tensor {{ data_type: {self.dtype} dims: {shape} }}"
        described = f"persistable: {str(persistable).lower()} type {{ type: LOD_TENSOR lod_tensor {{ {tensor} }} }}"
        self.lines[program].append(f'vars {{ name: "{name}" {described} }}')
        return name

    def temporary(self) -> str:
        self.count += 1
        return self.declare("main", f"v{self.count}", [-1] * len(self.shape))

    def weight(self, shape: list[int], value: float) -> str:
        self.count += 1
        name = self.declare("startup", self.declare("main", f"w{self.count}", shape, True), shape, True)
        dtype = {"FP32": 5, "FP64": 6}[self.dtype]
        self.add("fill_constant", {}, {"Out": name}, "startup", shape=shape, value=value, dtype=dtype)
        return name

    def add(
        self, op: str, inputs: dict[str, str], outputs: dict[str, str], program: str = "main", **attributes: object
    ) -> None:
        parts = [
            f'{side} {{ parameter: "{slot}" arguments: "{name}" }}'
            for side, slots in (("inputs", inputs), ("outputs", outputs))
            for slot, name in slots.items()
        ]
        parts += [attribute(name, value) for name, value in attributes.items()]
        self.lines[program].append(f'ops {{ type: "{op}" {" ".join(parts)} }}')

    def then(self, op: str, weight: str = "", **attributes: object) -> None:
        inputs = {"X": self.last, **({"Y": weight} if weight else {})}
        self.last = self.temporary()
        self.add(op, inputs, {"Out": self.last}, "main", **attributes)

    def layers(self, *widths: int, value: float = 0.001) -> list[str]:
        """Returns their weights."""
        weights = [self.weight(list(shape), value) for shape in zip(widths[:-1], widths[1:], strict=True)]
        for weight in weights:
            self.then("matmul_v2", weight)
        return weights

    def train_a_layer(self, outputs: int) -> None:
        """Ends the program with a layer, the mean of its output as the loss, and a step of descent on that layer."""
        x = self.last
        (weight,) = self.layers(self.shape[1], outputs)
        y = self.last
        self.then("mean", op_role=256)
        seed, of_y, of_weight = self.temporary(), self.temporary(), self.temporary()
        self.add("fill_constant", {}, {"Out": seed}, shape=[1], value=1.0, op_role=257)
        self.add("mean_grad", {"X": y, "Out@GRAD": seed}, {"X@GRAD": of_y}, op_role=1)
        self.add("matmul_v2_grad", {"X": x, "Y": weight, "Out@GRAD": of_y}, {"Y@GRAD": of_weight}, op_role=1)
        self.descend(weight, of_weight)

    def descend(self, weight: str, gradient: str) -> None:
        inputs = {"Param": weight, "Grad": gradient, "LearningRate": self.weight([1], 1e-3)}
        self.add("sgd", inputs, {"ParamOut": weight}, op_role=2)

    def write_batches(self, batches: Iterable[bytes]) -> str:
        """Takes the .npy file of each, and returns the flag that feeds them."""
        (self.folder / "batches").mkdir()
        for index, batch in enumerate(batches):
            with zipfile.ZipFile(self.folder / f"batches/{index:04}.npz", "w", zipfile.ZIP_STORED) as file:
                file.writestr("x.npy", batch)
        return f"--feed={self.folder / 'batches'}"

    def save(self, *flags: str) -> list[str]:
        """The arguments of `scull run`. Of two flags with one name, the later wins."""
        for name, lines in self.lines.items():
            (self.folder / f"{name}.pbtxt").write_text("blocks { idx: 0 parent_idx: -1\n" + "\n".join(lines) + "\n}\n")
        shape = "" if any(flag.startswith("--feed") for flag in flags) else "x:" + ",".join(map(str, self.shape))
        return [str(self.folder), f"--fetch={self.last}", f"--shape={shape}", "--steps=100", "--threads=1", *flags]
