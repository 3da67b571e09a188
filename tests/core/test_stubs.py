"""mypy.stubtest compares names only, since pybind11 keeps a function's signature in its docstring."""

import ast
import re
from pathlib import Path

import contend
from contend import _core


def test_each_stub_has_as_many_parameters_as_its_function():
    stubs = ast.parse(Path(contend.__file__).with_name("_core.pyi").read_text()).body
    classes = {node.name: node for node in stubs if isinstance(node, ast.ClassDef)}
    bodies = {_core: stubs}
    for name in classes.keys() & vars(_core).keys():
        inherited = [
            node for base in classes[name].bases if base.id in classes for node in classes[base.id].body
        ]
        bodies[getattr(_core, name)] = inherited + classes[name].body
    assert _core.Pool in bodies
    for owner, body in bodies.items():
        for stub in (node for node in body if isinstance(node, ast.FunctionDef) and not node.decorator_list):
            signature = getattr(owner, stub.name).__doc__.splitlines()[0]
            found = re.findall(r"[(, ]\w+: ", signature)
            assert len(found) == len(stub.args.posonlyargs + stub.args.args), signature
