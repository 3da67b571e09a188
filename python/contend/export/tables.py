"""A student as the sizes and tables that `evaluator.h` reads."""

from typing import Any

import numpy as np

from contend.control.controller import Law
from contend.experience.actions import UNBOUNDED, ActionCodec
from contend.experience.coding import Coding
from contend.experience.observations import ObservationCodec
from contend.export.student import Student, categories
from contend.hints import Floats
from contend.model.encoder import StateEncoder

# By name: a size in capitals, or else a table of whole or real numbers. Each name is one word, so that it
# cannot continue the prefix of another header.
Tables = dict[str, Any]


def tables_of(student: Student, coding: Coding, bells: tuple[Floats, Floats, Floats]) -> dict[str, Tables]:
    """By their headings."""
    encoder = student.simulator.encoder
    return {
        "Observations": _observations(coding.observations),
        "Actions": _actions(encoder.actions, coding),
        "Geometry and history": _encoder(encoder),
        "The linear law": _law(student.law),
        "The competitors": _competitors(student),
        "Confidence": {"PLACES": len(bells[0]), "places": _gates(*bells)},
    }


def _observations(codec: ObservationCodec) -> Tables:
    plain = [column for column in range(codec.flat_size) if codec.feature_of(column) is not None]
    indicators = [(column, value) for column, values in codec.categories.items() for value in values]
    return {
        "OBSERVATIONS": codec.flat_size,
        "PLAIN": len(plain),
        "ANGLES": len(codec.periodic),
        "CATEGORICAL": len(codec.categories),
        "INDICATORS": len(indicators),
        "columns": np.array([*plain, *codec.periodic, *(column for column, _ in indicators)], int),
        "values": np.array([value for _, value in indicators], float),
    }


def _actions(actions: ActionCodec, coding: Coding) -> Tables:
    outer, choices = coding.outer, coding.choices
    low, high = _rounded_up(actions.low), -_rounded_up(-actions.high)  # so that actions stay in the space
    return {
        "ACTIONS": outer.size,
        "FACTORS": actions.size,
        "CODES": actions.core.code_size,
        "CHOICES": 0 if choices is None else len(choices),
        "categories": categories(actions),
        "lows": low,
        "highs": high,
        "rates": np.minimum(actions.max_change, 2 * UNBOUNDED),
        "neutral": actions.neutral,
        "outputs": outer.flat(np.zeros(outer.size) if choices is None else choices),
    }


def _rounded_up(values: Floats) -> Floats:
    single = values.astype(np.float32)
    return np.where(single < values, np.nextafter(single, np.inf), single)


def _encoder(encoder: StateEncoder) -> Tables:
    geometry = encoder.geometry
    return {
        "LINES": len(geometry.lines),
        "CIRCLES": len(geometry.circles),
        "PASTACTIONS": encoder.past_actions,
        "PASTCHANGES": encoder.past_changes,
        "lines": geometry.lines.astype(int),
        "circles": geometry.circles.astype(int),
        "shapes": np.c_[geometry.centres, geometry.radii[:, 0] / geometry.radii[:, 1]],
        "others": np.r_[encoder.held, encoder.features : encoder.size].astype(int),
    }


def _law(law: Law | None) -> Tables:
    parts = (law or Law(np.zeros(0), np.zeros(0))).state()
    flags = {"LAW": "gains", "MEMORY": "update", "REGION": "region"}
    return {flag: int(parts[part].size > 0) for flag, part in flags.items()} | parts


def _competitors(student: Student) -> Tables:
    frame, competitors, (zeros, units) = student.frame, student.competitors, student.units
    if frame is None or competitors is None:
        return {"COMPETITORS": 0, "SCORES": len(units)} | dict.fromkeys(
            ("frame", "gates", "laws"), np.zeros(0)
        )
    laws = competitors.laws.reshape(len(competitors.laws), len(units), -1) * units[:, None]
    laws[..., 0] += zeros
    return {
        "COMPETITORS": len(laws),
        "SCORES": len(units),
        "frame": np.c_[frame.low, frame.high, frame.mean, frame.scale],
        "gates": _gates(*competitors.gates),
        "laws": laws,
    }


def _gates(heights: Floats, centres: Floats, sharpnesses: Floats) -> Floats:
    return np.c_[heights, np.stack([centres, sharpnesses], axis=-1).reshape(len(heights), -1)]
