"""Saves and loads models under a prefix, as Paddle 2 and 3 name their files."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

from .. import _core
from .._unsupported import missing_names, refuse
from ..fluid import io as _fluid
from ..fluid._program import Program
from ..fluid._variable import as_list, name_of
from ..fluid.executor import Executor, global_scope
from ..fluid.io import _Path, is_parameter, is_persistable, load_vars, save_vars

__all__ = [
    "deserialize_persistables",
    "deserialize_program",
    "is_parameter",
    "is_persistable",
    "load_from_file",
    "load_inference_model",
    "load_vars",
    "normalize_program",
    "save",
    "save_inference_model",
    "save_to_file",
    "save_vars",
    "serialize_persistables",
    "serialize_program",
]


def _parse(data: bytes, path: bytes) -> Program:
    parsed, parameters = _core.parse_any_program(data, path)
    program = Program._from_data(parsed, parameters)
    if program._version == _core.TRANSLATED:
        feeds, results = _fluid._ends_of(program)
        program._json = data, feeds, [result.name for result in results]
    return program


def _load(program: Program, path: _Path) -> None:
    if any(map(is_persistable, program.list_vars())):
        global_scope()._native.load(program._data(), os.fsencode(path))


def deserialize_program(data: bytes) -> Program:
    return _parse(data, b"the bytes")


def deserialize_persistables(program: Program, data: bytes, executor: Executor) -> None:
    with tempfile.NamedTemporaryFile(suffix=".pdiparams") as file:
        file.write(data)
        file.flush()
        _load(program, file.name)


def _files_of(prefix: str, model_filename: str | None, params_filename: str | None) -> tuple[str, str]:
    """With the files' names, the prefix is their folder, or else each name is put before the usual ending."""
    if model_filename is None:
        models = [prefix + ".pdmodel", prefix + ".json"]
    else:
        models = [os.path.join(prefix, model_filename + ending) for ending in (".pdmodel", ".json", "")]
    found = [path for path in models if os.path.isfile(path)]
    if not found:
        raise _core.Error(f"there is no {' or '.join(models)}; give the files' common start, such as model/inference")
    # Where both formats lie under one prefix, the parameters are those of the later save.
    model = max(found, key=os.path.getmtime)
    if params_filename is None:
        return model, prefix + ".pdiparams" if model_filename is None else prefix
    params = os.path.join(prefix, params_filename)
    return model, params + ".pdiparams" if os.path.exists(params + ".pdiparams") else params


def load_inference_model(
    path_prefix: _Path | None, executor: Executor, *, model_filename: Any = None, params_filename: Any = None
) -> list[Any]:
    """Returns the program, the names of its feeds, and its results. The parameters go into the global scope.

    Without a prefix, the two keywords are the files' contents.
    """
    if path_prefix is None:
        program = deserialize_program(model_filename)
        deserialize_persistables(program, params_filename or b"", executor)
    else:
        model, params = _files_of(os.fspath(path_prefix), model_filename, params_filename)
        program = _parse(_core.read_program_file(os.fsencode(model)), os.fsencode(model))
        program._loaded_from = os.fsencode(os.path.abspath(model))
        _load(program, params)
    return [program, *_fluid._ends_of(program)]


def _is_as_loaded(program: Program, feeds: list[str], targets: list[str]) -> bool:
    return all(op._is_as_loaded for op in program._pruned(feeds, targets).global_block().ops)


def _export(program: Program | None, feed_vars: Any, fetch_vars: Any) -> tuple[Program, bytes, str]:
    """The program for inference, its file, and that file's ending."""
    feeds, targets = ([name_of(item) for item in as_list(items)] for items in (feed_vars, fetch_vars))
    if not targets:
        raise ValueError("a model needs at least one of fetch_vars")
    program = _fluid._program(program)
    if program._json is not None and (feeds, targets) == program._json[1:] and _is_as_loaded(program, feeds, targets):
        # Only its parameters have changed, so the file that it came from still says what it is.
        return _parse(program._json[0], program._loaded_from), program._json[0], ".json"
    exported = _fluid._for_inference(program, feeds, targets)[0]
    return exported, exported.desc.serialize_to_string(), ".pdmodel"


def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> Program:
    return _export(program, feed_vars, fetch_vars)[0]


def serialize_program(feed_vars: Any, fetch_vars: Any, *, program: Program | None = None, **kwargs: Any) -> bytes:
    return _export(program, feed_vars, fetch_vars)[1]


def serialize_persistables(
    feed_vars: Any, fetch_vars: Any, executor: Executor, *, program: Program | None = None
) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save_vars(executor, folder, _export(program, feed_vars, fetch_vars)[0], None, is_persistable, "all")
        return Path(folder, "all").read_bytes()


def save_inference_model(
    path_prefix: _Path,
    feed_vars: Any,
    fetch_vars: Any,
    executor: Executor,
    *,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
    skip_prune_program: bool = False,
) -> None:
    """Writes PREFIX.pdiparams, and PREFIX.pdmodel or, for a model that was loaded from one, PREFIX.json."""
    refuse("save_inference_model", skip_prune_program=skip_prune_program)
    folder, name = os.path.split(os.fspath(path_prefix))
    if not name:
        raise ValueError(f"{os.fspath(path_prefix)!r} names a folder; give the start of the files' names too")
    exported, contents, ending = _export(program, feed_vars, fetch_vars)
    variables = _fluid._chosen(exported, None, is_persistable)
    files = _fluid._files_of(variables, folder, name + ".pdiparams") if variables else []
    _fluid._save([*files, (_fluid._file(folder, name + ending), [], False, contents)], folder, variables)


def save(program: Program, model_path: _Path, protocol: int = 4) -> None:
    """Writes a checkpoint: PREFIX.pdparams, PREFIX.pdopt and, unless the program came from JSON, PREFIX.pdmodel."""
    _fluid.save(program, model_path)


def save_to_file(path: _Path, content: bytes) -> None:
    _core.write_file(os.fsencode(path), content)


def load_from_file(path: _Path) -> bytes:
    return Path(path).read_bytes()


__getattr__ = missing_names(__name__)
