"""Files that ask for too much are refused quickly, within little memory, and with the name of the limit."""

import gzip
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

BOOL, FLOAT = "BOOL", "FP32"


def run_capped(*arguments, **environment):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    command = ["scull", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env={**os.environ, **environment})


def refusal(*arguments, **environment):
    done = run_capped(*arguments, **environment)
    assert done.returncode == 1, done.stderr
    return done.stderr


def variable(name, dtype=FLOAT, dims=(1,), more=""):
    tensor = f"data_type: {dtype} " + " ".join(f"dims: {size}" for size in dims)
    return f'vars {{ name: "{name}" {more} type {{ type: LOD_TENSOR lod_tensor {{ tensor {{ {tensor} }} }} }} }}'


def fill(name, dtype=5, size=1):
    attributes = f'attrs {{ name: "dtype" type: INT i: {dtype} }} attrs {{ name: "value" type: FLOAT f: 1 }}'
    shape = f'attrs {{ name: "shape" type: LONGS longs: {size} }}'
    return f'ops {{ type: "fill_constant" outputs {{ parameter: "Out" arguments: "{name}" }} {attributes} {shape} }}'


def block_op(op_type, slot, block):
    attributes = f'attrs {{ name: "sub_block" type: BLOCK block_idx: {block} }}'
    return f'ops {{ type: "{op_type}" inputs {{ parameter: "{slot}" arguments: "go" }} {attributes} }}'


def program(*blocks):
    text = (f"blocks {{ idx: {index} parent_idx: {index - 1} {body} }}" for index, body in enumerate(blocks))
    Path("model.pbtxt").write_text("\n".join(text))
    return "model.pbtxt"


def test_zip_bombs(root):
    with zipfile.ZipFile("feed.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
        with archive.open("point.npy", "w", force_zip64=True) as array:
            np.lib.format.write_array_header_1_0(
                array, {"descr": "<f4", "fortran_order": False, "shape": (75 << 20, 2)}
            )
            for _ in range(600):
                array.write(bytes(1 << 20))
    assert "SCULL_MAX_UNZIPPED_MIB" in refusal("run", root / "examples/spirals", "--feed=feed.npz")
    Path("trace.json.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 20_000)
    assert "SCULL_MAX_UNZIPPED_MIB" in refusal("report", "trace.json.gz", SCULL_MAX_MEMORY_MIB="100000")


def test_a_program_too_large_or_of_too_many_parts():
    with open("large.pdmodel", "wb") as file:
        file.write(b"\x0a\x02\x08\x00")
        file.truncate(600 << 20)
    assert "SCULL_MAX_PROGRAM_MIB" in refusal("inspect", "large.pdmodel")
    Path("many.pdmodel").write_bytes(b"\x0a\x02\x08\x00" + b"\x0a\x00" * 10_000_000)
    assert "SCULL_MAX_OBJECTS" in refusal("inspect", "many.pdmodel")


def test_nesting_and_how_to_raise_it():
    branches = [block_op("conditional_block", "Cond", block + 1) for block in range(100)]
    model = program(variable("go", BOOL) + fill("go", 0) + branches[0], *branches[1:], fill("go", 0))
    assert "SCULL_MAX_NESTING" in refusal("run", model, "--fetch=go")
    assert run_capped("run", model, "--fetch=go", "--threads=1", SCULL_MAX_NESTING="100").returncode == 0
    assert "from 1 to 250" in refusal("run", model, SCULL_MAX_NESTING="many")


def test_a_loop_that_never_ends():
    model = program(variable("go", BOOL) + fill("go", 0) + block_op("while", "Condition", 1), fill("go", 0))
    assert "SCULL_MAX_LOOP_PASSES" in refusal("run", model, "--fetch=go", "--threads=1")


def test_memory():
    model = program(variable("x") + fill("x", size=10 << 20))
    assert "SCULL_MAX_MEMORY_MIB" in refusal("run", model, "--threads=1", SCULL_MAX_MEMORY_MIB="30")
    assert "out of memory" in refusal("run", program(variable("x") + fill("x", size=1 << 28)), "--threads=1")


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([variable("x", dims=[1] * 11)], "more than 10 dimensions"),
        ([variable("x", dims=[1 << 40] * 2)], "too large for any machine"),
        ([variable("w", dims=[-5], more="persistable: true")], "a size below -1"),
        ([block_op("conditional_block", "Cond", 2), "", ""], "says that it lies in block 1"),
        ([block_op("conditional_block", "Cond", 1)] * 2, "belongs to another op"),
    ],
)
def test_nonsense_is_refused_at_load(blocks, message):
    assert message in refusal("run", program(*blocks))
