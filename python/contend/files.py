"""Writing a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copymode


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft beside `path`, with the same suffix. Once written, it takes the place of `path`."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if Path(path).exists() and not Path(path).is_file():
        raise OSError(f"cannot write {path}: it is a pipe, a socket or a device, not a file")
    draft = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix.lower()}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
