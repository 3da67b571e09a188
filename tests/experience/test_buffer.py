import numpy as np

from contend.experience import buffer


def test_a_full_buffer_keeps_what_is_rare_and_takes_in_what_is_new(monkeypatch):
    monkeypatch.setattr(buffer, "CAPACITY", 500)
    rng, kept = np.random.default_rng(0), buffer.ReplayBuffer(features=1, actions=1, seed=0)
    for step in range(10_000):
        state = rng.uniform(0, 10) if step < 100 else rng.normal(5, 0.01)
        kept.visit(kept.add(buffer.Step([state], [state], [step], [0], [0], False, False, False, step), rng))
    log = kept.experience().log
    assert len(log) == 500
    assert (log.rewards < 100).sum() > 60
    assert (log.rewards > 9000).sum() > 200
