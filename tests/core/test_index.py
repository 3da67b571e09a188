import numpy as np
import pytest

from contend._core import BoxIndex


@pytest.mark.parametrize("dimensions", [1, 3, 7])
def test_agrees_with_brute_force_under_insertions_changes_and_removals(dimensions):
    rng, index, boxes = np.random.default_rng(dimensions), BoxIndex(dimensions), []
    faces = np.r_[-np.inf, np.arange(-6, 7) / 4, np.inf]  # few values, so that boxes and points share them
    hits = 0
    for step in range(1500):
        if boxes and rng.random() < (0.3 if step < 900 else 0.9):
            gone = rng.integers(len(boxes))
            index.remove(gone)
            boxes[gone] = boxes[-1]
            boxes.pop()
        else:
            box = np.sort([rng.choice(faces, 2, replace=False) for _ in range(dimensions)]).T
            box[:, rng.random(dimensions) < 0.5] = [[-np.inf], [np.inf]]
            if boxes and step % 5 == 0:
                index.replace(step % len(boxes), *box)
                boxes[step % len(boxes)] = box
            else:
                index.insert(*box)
                boxes.append(box)
        point = np.where(
            rng.random(dimensions) < 0.5, rng.choice(faces[1:-1], dimensions), rng.normal(size=dimensions)
        )
        expected = [i for i, (low, high) in enumerate(boxes) if ((low <= point) & (point < high)).all()]
        split = rng.integers(dimensions + 1)
        assert index.query(point[:split], point[split:]) == expected
        hits += len(expected)
    assert hits > 1000


@pytest.mark.parametrize("box", [([0, 1], [1, 1]), ([0, np.nan], [1, 1]), ([0], [1])])
def test_refuses_a_box_without_volume(box):
    with pytest.raises(ValueError, match="box"):
        BoxIndex(2).insert(*box)
