"""The file format: a zip of one JSON header and raw arrays. It knows no model; see docs/file-format.md."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from contend.files import replacing
from contend.hints import State

FORMAT = "contend"
VERSION = 1
HEADER = "header.json"
DTYPES = ("<f4", "<f8", "<i8", "|b1")
MAX_FILE_SIZE = 2**31


def write(path: str | os.PathLike[str], content: State) -> None:
    """A crash or a full disk leaves the old file whole."""
    arrays: list[bytes] = []

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.str not in DTYPES:
            raise TypeError(f"cannot save {value!r}")
        arrays.append(value.tobytes())
        return {"$array": len(arrays) - 1, "dtype": value.dtype.str, "shape": value.shape}

    header = json.dumps({"format": FORMAT, "version": VERSION, "content": content}, default=store)
    if len(header) + sum(map(len, arrays)) > MAX_FILE_SIZE - 2**20:
        raise ValueError(f"the model exceeds the limit of {MAX_FILE_SIZE:,} bytes a file")
    with replacing(path) as draft, zipfile.ZipFile(draft, "x") as bundle:
        bundle.writestr(HEADER, header)
        for number, data in enumerate(arrays):
            bundle.writestr(str(number), data)


def read(path: str | os.PathLike[str]) -> State:
    """What `write` was given. Runs no code from the file and allocates no more than its size."""
    with Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_SIZE:
            raise ValueError(f"{path} exceeds the limit of {MAX_FILE_SIZE:,} bytes for a contend model")
        try:
            with zipfile.ZipFile(file) as bundle:
                header = _unpack(bundle, os.fstat(file.fileno()).st_size)
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            version, content = int(header["version"]), dict(header["content"])
        except (
            zipfile.BadZipFile,
            ValueError,
            LookupError,
            TypeError,
            OSError,
            EOFError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} is not a contend model, or is damaged: {error}") from error
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this contend reads up to {VERSION}: upgrade it"
        )
    return content


def _unpack(bundle: zipfile.ZipFile, file_size: int) -> Any:
    entries = bundle.infolist()
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
        raise ValueError("it holds compressed entries")
    if sum(entry.compress_size for entry in entries) > file_size:
        raise ValueError("its entries are larger than the file")
    data = {entry.filename: bundle.read(entry) for entry in entries}

    def fetch(node: State) -> Any:
        if "$array" not in node:
            return node
        if node["dtype"] not in DTYPES:
            raise ValueError(f"it holds an array of type {node['dtype']!r}")
        return np.frombuffer(data.pop(str(node["$array"])), node["dtype"]).reshape(node["shape"]).copy()

    return json.loads(data[HEADER], object_hook=fetch)
