"""Imports from the optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        line = f'pip install ".[{extra}]"'
        raise ImportError(f"this needs {module}: in contend's checkout, run {line}") from error
