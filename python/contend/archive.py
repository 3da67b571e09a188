"""The file format: a zip of one JSON header and raw arrays. It knows no model; see docs/file-format.md."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from contend import migrations
from contend.checks import require_whole
from contend.files import replacing
from contend.hints import State

FORMAT = "contend"
VERSION = 2
HEADER = "header.json"
DTYPES = ("<f4", "<f8", "<i8", "|b1")
MAX_FILE_SIZE = 2**31
MAX_HEADER_SIZE = 2**22  # parsed JSON takes many times its size
DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    OSError,
    EOFError,
    RuntimeError,
)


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
    if len(header) > MAX_HEADER_SIZE or sum(map(len, arrays)) > MAX_FILE_SIZE - 2 * MAX_HEADER_SIZE:
        raise ValueError(
            f"a file is limited to {MAX_FILE_SIZE:,} bytes, and its header to {MAX_HEADER_SIZE:,}"
        )
    with replacing(path) as draft, zipfile.ZipFile(draft, "x") as bundle:
        bundle.writestr(zipfile.ZipInfo(HEADER), header)  # undated: a zip cannot hold a time before 1980
        for number, data in enumerate(arrays):
            bundle.writestr(zipfile.ZipInfo(str(number)), data)


def read(path: str | os.PathLike[str]) -> State:
    """What `write` was given, in today's version.

    Runs no code from the file, and takes memory in proportion to its size.
    """
    with Path(path).open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_SIZE:
            raise ValueError(f"{path} exceeds the limit of {MAX_FILE_SIZE:,} bytes for a contend model")
        try:
            with zipfile.ZipFile(file) as bundle:
                header = _entry(bundle, HEADER, MAX_HEADER_SIZE)
                if (version := _version(json.loads(header))) <= VERSION:
                    return migrations.upgrade(_content(bundle, header, size), version)
        except DAMAGE as error:
            raise ValueError(f"{path} is not a contend model, or is damaged: {error}") from error
    raise ValueError(
        f"{path} has format version {version}, but this contend reads up to {VERSION}: upgrade it"
    )


def _version(header: State) -> int:
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    return require_whole("its version", header["version"], least=1)


def _content(bundle: zipfile.ZipFile, header: bytes, budget: int) -> State:
    def fetch(node: State) -> Any:
        nonlocal budget  # entries may overlap, or be named twice
        if "$array" not in node:
            return node
        if node["dtype"] not in DTYPES:
            raise ValueError(f"it holds an array of type {node['dtype']!r}")
        data = _entry(bundle, str(node["$array"]), budget)
        budget -= len(data)
        return np.frombuffer(data, node["dtype"]).reshape(node["shape"]).copy()

    return dict(json.loads(header, object_hook=fetch)["content"])


def _entry(bundle: zipfile.ZipFile, name: str, most: int) -> bytes:
    entry = bundle.getinfo(name)
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"its entry {name} is compressed")
    if entry.compress_size > most:
        raise ValueError(f"its entry {name} exceeds the limit of {most:,} bytes")
    return bundle.read(entry)
