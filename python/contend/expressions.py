"""Arithmetic on named arrays, such as `-(cos(position) + 1) ** 2 - 0.01 * torque ** 2`.

The text is parsed and walked, never run, so it can do nothing but the operations listed here.
"""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from contend.hints import Floats

MAX_LENGTH = 1000  # characters
CONSTANTS = {"pi": np.pi}
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in "abs sign sqrt exp log sin cos tan tanh".split()},  # noqa: SIM905
    "wrap": (lambda angle: (angle + np.pi) % (2 * np.pi) - np.pi, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
}
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
ALLOWED = (
    "use numbers, names, state[0], + - * / % **, comparisons, and, or, not, pi and the functions "
    + ", ".join(FUNCTIONS)
)


class Expression:
    """Parsed and checked once, then called on arrays with a row for each transition.

    As in pandas' `eval`, backticks quote a name, and `&` and `|` bind like `and` and `or`.

    >>> reward = Expression("-abs(next_state[0] - state[1])")
    >>> reward.names
    ['next_state', 'state']
    >>> reward({"state": [[0, 1], [2, 3]], "next_state": [[2, 3], [7, 5]]})
    array([-1., -4.])
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"an expression may have {MAX_LENGTH:,} characters, got {len(text):,}")
        self.text = text
        self.names: list[str] = []  # of its variables
        self.worded: set[str] = set()  # those compared with a word, as in `mode == "heat"`, which hold text
        try:
            self._tree = _parse(text)
            self._check(self._tree)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = error.msg if isinstance(error, SyntaxError) else error
            raise ValueError(f"cannot calculate {text!r}: {cause}") from error

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __call__(self, variables: Mapping[str, ArrayLike]) -> Floats:
        """A number for each row, which need not be finite. A variable is a vector or a matrix."""
        arrays = {name: np.asarray(values) for name, values in variables.items()}
        try:
            with np.errstate(all="ignore"):
                result = _value(self._tree, arrays)
        except (ValueError, OverflowError, RecursionError) as error:
            raise ValueError(f"cannot calculate {self.text!r}: {error}") from error
        return np.broadcast_to(result, max(map(len, arrays.values()), default=1)).copy()

    def _check(self, node: ast.expr) -> None:
        parts: list[ast.expr] = []
        match node:
            case ast.Constant(int() | float()):
                pass
            case ast.Name(name):
                if name not in (*self.names, *CONSTANTS):
                    self.names.append(name)
            case ast.Subscript(ast.Name() as vector, place) if re.fullmatch(r"-?\d+", ast.unparse(place)):
                parts = [vector]
            case ast.Compare(ast.Name(name) as left, [ast.Eq() | ast.NotEq()], [ast.Constant(str())]):
                self.worded.add(name)
                parts = [left]
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                parts = [operand]
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                parts = [left, right]
            case ast.BoolOp(_, operands):
                parts = operands
            case ast.Compare(left, ops, rights) if all(type(op) in OPERATORS for op in ops):
                parts = [left, *rights]
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(parts := arguments) != (count := FUNCTIONS[name][1]):
                    raise ValueError(f"{name} takes {count} argument(s), got {len(arguments)}")
            case _:
                raise ValueError(f"`{ast.unparse(node)}` is not allowed; {ALLOWED}")
        for part in parts:
            self._check(part)


def _parse(text: str) -> ast.expr:
    quoted: dict[str, str] = {}

    def in_python(found: re.Match[str]) -> str:
        if found["name"]:
            quoted[alias := f"__quoted_{len(quoted)}"] = found["name"]
            return f" {alias} "
        return {"&": " and ", "|": " or "}.get(found[0][0], found[0])

    source = re.sub(r"""`(?P<name>[^`]+)`|&&?|\|\|?|"[^"]*"|'[^']*'""", in_python, text)
    tree = ast.parse(source.strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree


def _value(node: ast.expr, arrays: Mapping[str, np.ndarray]) -> Floats:
    """Of a checked tree. Truths are 0 and 1, so that they can be negated and added."""

    def of(*nodes: ast.expr) -> list[Floats]:
        return [_value(part, arrays) for part in nodes]

    result: Any
    match node:
        case ast.Constant(number):
            result = number
        case ast.Name(name):
            result = CONSTANTS[name] if name in CONSTANTS and name not in arrays else _column(arrays, name)
        case ast.Subscript(ast.Name(name), place):
            result = _column(arrays, name, ast.literal_eval(place))
        case ast.Compare(ast.Name(name), [test], [ast.Constant(str() as word)]):
            if (words := _column(arrays, name)).dtype.kind in "biuf":
                raise ValueError(f"{name} holds numbers, not words such as {word!r}")
            result = OPERATORS[type(test)](np.strings.lower(words.astype(str)), word.lower())
        case ast.UnaryOp(op, operand):
            result = OPERATORS[type(op)](*of(operand))
        case ast.BinOp(left, op, right):
            result = OPERATORS[type(op)](*of(left, right))
        case ast.BoolOp(op, operands):
            result = reduce(OPERATORS[type(op)], of(*operands))
        case ast.Compare(left, tests, rights):
            sides = of(left, *rights)
            result = reduce(
                np.logical_and, (OPERATORS[type(t)](*sides[i : i + 2]) for i, t in enumerate(tests))
            )
        case ast.Call(ast.Name(name), arguments):
            result = FUNCTIONS[name][0](*of(*arguments))
    return np.asarray(result, dtype=np.float64)


def _column(arrays: Mapping[str, np.ndarray], name: str, place: int | None = None) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"{name} is none of {', '.join(arrays)}")
    matrix = arrays[name] if arrays[name].ndim > 1 else arrays[name][:, None]
    width = matrix.shape[1]
    if not (width == 1 if place is None else -width <= place < width):
        raise ValueError(f"{name} has {width} number(s): write {name}[0] to {name}[{width - 1}]")
    return matrix[:, place or 0]
