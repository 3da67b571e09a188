import pickle

import numpy as np
import pytest

from contend.expressions import Expression

X = {"x": [1.0, 2, 3], "state": [[1.0, 10], [2, 20], [3, 30]], "x'": [5, 6, 7], "mode": ["a&b", "off", "a&b"]}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x > 1 & x < 3", [0, 1, 0]),
        ("x < 2 | x > 2", [1, 0, 1]),
        ("-(1 < x <= 3)", [0, -1, -1]),
        ("`x'` - x", [4, 4, 4]),
        ("state[-1] + state[0] + x[0]", [12, 24, 36]),
        ("mode == 'a&b'", [1, 0, 1]),
        (" pi", [np.pi] * 3),
    ],
)
def test_the_value_is_what_was_meant(text, wanted):
    assert pickle.loads(pickle.dumps(Expression(text)))(X).tolist() == wanted


@pytest.mark.parametrize(
    "text",
    [
        "open('f', 'w')",
        "x.__class__",
        "(lambda: 1)()",
        "sin(x, x)",
        "1; x",
        "x ^ 2",
        "x[x]",
        "'a' * 9",
        "-" * 999,
    ],
)
def test_anything_but_arithmetic_is_refused_before_there_are_values(text):
    with pytest.raises(ValueError, match="cannot calculate"):
        Expression(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y", "y is none of x, state"),
        ("state", r"state\[0\] to"),
        ("state[2]", "has 2"),
        ("x == 'a'", "not words"),
    ],
)
def test_a_variable_that_does_not_fit_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Expression(text)(X)


def random_text(rng, depth):
    """The same formula for `Expression` and for Python. Sums are left without brackets, to try precedence."""
    if depth == 0:
        return (str(rng.choice(["x", "X", "x_2", "2.0", "0.5", "pi"])),) * 2
    (a, np_a), (b, np_b), (c, np_c) = (random_text(rng, rng.integers(depth)) for _ in range(3))
    sign, name = (
        rng.choice(["+", "-", "*", "/", "%", "**"]),
        rng.choice(["abs", "sin", "tanh", "exp", "sqrt"]),
    )
    return [
        (f"{a} {sign} {b}", f"{np_a} {sign} {np_b}"),
        (f"-{a}", f"-{np_a}"),
        (f"{name}({a})", f"np.{name}({np_a})"),
        (f"max({a}, {b})", f"np.maximum({np_a}, {np_b})"),
        (f"where({a} < {b}, {c}, 1)", f"np.where({np_a} < {np_b}, {np_c}, 1.0)"),
        (f"({a} > {b} & {b} <= {c})", f"(1.0 * (({np_a} > {np_b}) & ({np_b} <= {np_c})))"),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(3))
def test_an_expression_equals_numpys_value_of_it(seed):
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=9) for name in ("x", "X", "x_2")}
    for _ in range(200):
        text, python = random_text(rng, 4)
        python = python.replace("2.0", "np.float64(2)").replace("0.5", "np.float64(0.5)")
        with np.errstate(all="ignore"):
            wanted = eval(python, {"np": np, "pi": np.float64(np.pi), **columns})
        np.testing.assert_allclose(Expression(text)(columns), wanted, rtol=1e-12, err_msg=text)
