"""Writes an agent's controller as one C99 header."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contend import blas
from contend.export import confidence, header
from contend.export.subject import Subject
from contend.export.tables import tables_of
from contend.export.teaching import teach
from contend.files import replacing

FEW_WEIGHTS, MANY_WEIGHTS = 150, 600  # for the confidence of a law, and of any other controller
RESOLUTION = 0.01  # deviations of an observed number, that float32 must tell apart
ROUNDING = 1e-13  # share of a number's size, up to which it counts as constant


@dataclass(frozen=True)
class Report:
    """What a header holds. `loss` is the share of the agent's return that it lost in the model."""

    is_exact: bool
    competitors: int
    table_bytes: int
    loss: float
    loss_error: float  # its standard error

    def __str__(self) -> str:
        size = f"{self.table_bytes:,} bytes of tables"
        if self.is_exact:
            return f"The agent's own linear law, in {size}."
        kind = f"{self.competitors} competitors" if self.competitors else "A linear law"
        change = f"{-self.loss:+.2%} (standard error {self.loss_error:.2%})"
        return f"{kind} in {size}. In the model, the return differs from the agent's by {change}."


@blas.one_thread()
def write(subject: Subject, path: str | os.PathLike[str], overwrite: bool) -> Report:
    prefix = header.prefix_of(Path(path))
    rng = np.random.default_rng(0)  # not the agent's, whose run must go on as it would have
    with replacing(path) as draft:
        if Path(path).exists() and not overwrite:
            raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it")
        _require_resolution(subject)
        student, verdict = teach(subject, rng)
        bells = confidence.bells(subject, FEW_WEIGHTS if student.corrects else MANY_WEIGHTS, rng)
        tables = tables_of(student, subject.coding, bells)
        competitors = len(student.competitors.laws) if student.competitors else 0
        report = Report(subject.is_law, competitors, header.bytes_of(tables), verdict.loss, verdict.error)
        text = header.text_of(prefix, _remarks(subject, prefix, report), tables)
        draft.write_text(text, encoding="ascii")
    return report


def _require_resolution(subject: Subject) -> None:
    seen = subject.coding.observations.flat(subject.visited)
    shares = (seen - seen[0]).std(axis=0) / (np.abs(seen).max(axis=0) + 1e-300)
    if (coarse := (shares > ROUNDING) & (RESOLUTION * shares < np.finfo(np.float32).eps)).any():
        raise ValueError(
            f"cannot export: column {coarse.argmax()} of the observation varies too little for its size to "
            "be held in float32. Subtract its offset, and learn again"
        )


def _remarks(subject: Subject, prefix: str, report: Report) -> list[str]:
    coding, actions = subject.coding, subject.simulator.encoder.actions
    safe = coding.outer.flat(actions.neutral if coding.choices is None else coding.choices[0])
    return [
        f"A controller exported by contend. Call {prefix}_reset once and {prefix}_act at every step; "
        f"they and {prefix}_confidence stand at the end.",
        str(report),
        f"Observations, flattened in this order: {coding.observations.space}",
        f"Actions: {coding.outer.space}",
        *(f"Action {i} counts from 0 through {list(words)}" for i, words in enumerate(coding.words) if words),
        f"The safe action: {safe.tolist()}",
    ]
