"""Small programs with one fault planted in each, for the profiler to find."""

import array
import struct
import zipfile
from pathlib import Path
from typing import Callable


def attribute(name: str, value: object) -> str:
    field = {int: "INT i", float: "FLOAT f", list: "INTS ints"}[type(value)]
    return f'attrs {{ name: "{name}" type: {field}: {value} }}'


class Program:
    """A chain of ops from the input x, with the startup program of its weights."""

    def __init__(self, folder: Path, shape: list[int]) -> None:
        self.folder = folder
        self.shape = shape
        self.lines: dict[str, list[str]] = {"main": [], "startup": []}
        self.count = 0
        self.last = self.declare("main", "x", [-1] * len(shape))

    def declare(self, program: str, name: str, shape: list[int]) -> str:
        described = f"type {{ type: LOD_TENSOR lod_tensor {{ tensor {{ data_type: FP32 dims: {shape} }} }} }}"
        self.lines[program].append(f'vars {{ name: "{name}" persistable: {str(name[0] == "w").lower()} {described} }}')
        return name

    def add(self, program: str, op: str, inputs: dict[str, str], output: str, **attributes: object) -> None:
        parts = [f'inputs {{ parameter: "{slot}" arguments: "{name}" }}' for slot, name in inputs.items()]
        parts += [attribute(name, value) for name, value in attributes.items()]
        self.lines[program].append(
            f'ops {{ type: "{op}" outputs {{ parameter: "Out" arguments: "{output}" }} {" ".join(parts)} }}'
        )

    def then(self, op: str, weight: str = "", **attributes: object) -> None:
        self.count += 1
        output = self.declare("main", f"v{self.count}", [-1] * len(self.shape))
        self.add("main", op, {"X": self.last, **({"Y": weight} if weight else {})}, output, **attributes)
        self.last = output

    def layers(self, *widths: int, value: float = 0.001) -> None:
        for shape in map(list, zip(widths[:-1], widths[1:], strict=True)):
            weight = self.declare("startup", self.declare("main", f"w{self.count}", shape), shape)
            self.add("startup", "fill_constant", {}, weight, shape=shape, value=value)
            self.then("matmul_v2", weight)

    def write_batches(self, rows: list[int]) -> str:
        (self.folder / "batches").mkdir()
        for index, count in enumerate(rows):
            header = (
                f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({count}, {self.shape[1]})}}".ljust(117) + "\n"
            )
            values = array.array("f", range(count * self.shape[1])).tobytes()
            with zipfile.ZipFile(self.folder / f"batches/{index:04}.npz", "w", zipfile.ZIP_STORED) as file:
                file.writestr("x.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + values)
        return f"--feed={self.folder / 'batches'}"

    def save(self, *flags: str) -> list[str]:
        """The arguments of `scull run`. Of two flags with one name, the later wins."""
        for name, lines in self.lines.items():
            (self.folder / f"{name}.pbtxt").write_text("blocks { idx: 0 parent_idx: -1\n" + "\n".join(lines) + "\n}\n")
        shape = "" if any(flag.startswith("--feed") for flag in flags) else "x:" + ",".join(map(str, self.shape))
        return [str(self.folder), f"--fetch={self.last}", f"--shape={shape}", "--steps=100", "--threads=1", *flags]


def cold_start(folder: Path) -> list[str]:
    program = Program(folder, [1, 256])
    program.layers(*[256] * 20)
    return program.save("--steps=3")


def shape_churn(folder: Path) -> list[str]:
    program = Program(folder, [1, 1])
    for _ in range(200):
        program.then("relu")
    return program.save(program.write_batches(list(range(1, 101))))


def dominant_op(folder: Path) -> list[str]:
    program = Program(folder, [256, 64])
    program.layers(64, 1024, 1024, 16)
    return program.save()


def under_roofline(folder: Path) -> list[str]:
    program = Program(folder, [256, 64])
    program.layers(64, 128, 128)
    program.then("pow", factor=0.3)
    program.layers(128, 128, 16)
    return program.save()


def transfers(folder: Path) -> list[str]:
    program = Program(folder, [1, 2048])
    program.layers(2048, 1024, 512)
    return program.save(f"--fetch={program.last},w0,w1")


def layout_moves(folder: Path) -> list[str]:
    program = Program(folder, [512, 512])
    for _ in range(4):
        program.then("transpose", axis=[1, 0])
        program.then("relu")
    return program.save()


def input_wait(folder: Path) -> list[str]:
    program = Program(folder, [2048, 2048])
    program.layers(2048, 16, 16)
    return program.save(program.write_batches([2048] * 6), "--steps=30")  # Too many to keep in memory.


def idle_threads(folder: Path) -> list[str]:
    program = Program(folder, [16, 64])
    program.layers(*[64] * 1000, value=1 / 64)
    return program.save("--threads=2", "--steps=200")


def subnormal_weights(folder: Path) -> list[str]:
    program = Program(folder, [64, 256])
    program.layers(256, 256, 256, 256, value=1e-40)
    return program.save("--keep_subnormals")


FAULTS: list[Callable[[Path], list[str]]] = [
    cold_start,
    shape_churn,
    dominant_op,
    under_roofline,
    transfers,
    layout_moves,
    input_wait,
    idle_threads,
    subnormal_weights,
]
