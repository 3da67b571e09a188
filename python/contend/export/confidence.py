"""Sums up an agent's confidence in a few bells, which fade to 0 away from its experience."""

import numpy as np

from contend.export.competitors import Competitors, Frame
from contend.export.subject import Subject
from contend.hints import Floats

POINTS, STEPS = 4000, 500
NEAREST, FARTHEST = 0.02, 4  # deviations, by which visited states are moved
UNMOVED = 1e-3  # share of a feature that never varied, by which it may differ


def bells(subject: Subject, weights: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Heights, centres and sharpnesses over the features. The bells' sum is the odds of the confidence."""
    encoder, codec = subject.simulator.encoder.with_past(0, 0), subject.coding.observations
    visited = rng.choice(subject.visited, POINTS)
    reach = np.geomspace(NEAREST, FARTHEST, POINTS)[:, None] * encoder.spreads(visited)
    flat = codec.flat(encoder.core.displaced(visited, reach * rng.normal(size=reach.shape)))
    observations = codec.nested(flat)
    frame = Frame.of(np.vstack([points := codec.encode(observations), visited]))
    competitors = Competitors(frame(visited), max(weights // (1 + 2 * codec.size), 2), 0, rng)
    competitors.fit_odds(frame(points), subject.confidence(observations), STEPS, rng)
    heights, centres, sharpnesses = competitors.gates
    varies, narrow = frame.scale > 0, 1 / (UNMOVED * np.maximum(np.abs(frame.mean), UNMOVED))
    centres = frame.mean + centres * varies / np.where(varies, frame.scale, 1)
    return heights, centres, np.where(varies, sharpnesses * frame.scale, narrow)
