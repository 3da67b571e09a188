"""`FittedQ` on logs of one controller, and on plants with a past."""

import gymnasium as gym
import numpy as np
import pytest

import contend
from contend import FittedQ, Transitions
from logged import slider_log


def heater(controller, episodes=4, delay=0, drift=1.0):
    """Under a hidden load. `controller()` gives a fresh function of the temperature, which should be 50."""
    rows = []
    for episode in range(episodes):
        rng, act, load, sent = np.random.default_rng(episode), controller(), 0, [0.0] * delay
        reading = temperature = rng.normal(50, 1)
        for step in range(150):
            sent.append(heat := float(np.clip(act(reading), -40, 40)))
            load = 0.98 * load + drift * rng.normal()
            temperature += 0.05 * (50 + load + 0.6 * sent.pop(0) - temperature)
            after = temperature + rng.normal(0, 0.02)
            rows.append((reading, heat, -abs(after - 50), after, False, step == 149))
            reading = after
    return Transitions(*zip(*rows, strict=True))


def pi():
    errors = []
    return lambda reading: errors.append(50 - reading) or 10 * errors[-1] + 0.8 * sum(errors[:-1])


def driving(policy):
    def controller():
        starts = iter([True])
        return lambda reading: policy.predict([reading], episode_start=next(starts, False))[0].item()

    return controller


@pytest.fixture(scope="module")
def clone():
    return FittedQ(seed=0).fit(heater(pi))


def test_a_pi_loop_is_cloned_with_its_integral_and_the_interval_holds_its_return(clone):
    log, own = heater(pi), heater(driving(clone))
    assert own.rewards.mean() == pytest.approx(log.rewards.mean(), rel=0.02)
    assert "cannot tell actions apart" in clone.summary() and "fixed rule" in log.summary()
    estimate, true = clone.estimate(log), own.rewards @ clone.gamma ** own.ages() / 4
    assert estimate.estimated == pytest.approx(true, rel=0.02)
    assert estimate.interval[0] < true < estimate.interval[1]


def test_the_state_carries_the_history_also_after_loading(clone, tmp_path):
    clone.save(tmp_path / "clone.contend")
    loaded, log, state = contend.load(tmp_path / "clone.contend"), heater(pi, episodes=2), None
    for readings, heats in zip(
        *(part.reshape(2, -1, 1).swapaxes(0, 1) for part in (log.observations, log.actions)), strict=True
    ):
        actions, state = loaded.predict(readings, state)
        np.testing.assert_allclose(actions, heats, atol=0.5)
    assert loaded.summary() == clone.summary()


def test_a_log_of_equal_rewards_is_cloned_and_promises_no_more_than_is_possible():
    env, rows = gym.make("CartPole-v1", max_episode_steps=200), []
    for seed in range(4):
        (state, _), over = env.reset(seed=seed), False
        while not over:
            reached, reward, fell, over, _ = env.step(push := int(state @ [0.1, 0.3, 3, 1] > 0))
            rows.append((state, push, reward, reached, fell, over))
            state = reached
    policy = FittedQ(gamma=0.9, seed=0).fit(log := Transitions(*zip(*rows, strict=True)))
    assert contend.evaluate(policy, env, 3).mean() == 200
    assert "good from bad" in policy.summary() and "good from bad" in log.summary()
    assert 9.9 < policy.estimate(log).estimated <= 10


def test_a_poor_controller_with_dither_is_clearly_beaten():
    rng = np.random.default_rng(0)
    log = heater(lambda: lambda reading: 50 - reading + rng.normal(0, 5), drift=0)
    policy = FittedQ(seed=0).fit(log)
    assert heater(driving(policy), drift=0).rewards.mean() > 0.3 * log.rewards.mean()
    assert "Warning" not in log.summary()


def test_a_concise_set_keeps_the_steps_that_show_a_dead_time():
    rng = np.random.default_rng(0)
    log = heater(lambda: lambda _: rng.uniform(-40, 40), episodes=10, delay=3, drift=0)
    rows = contend.select_concise(log, 200, seed=0)
    assert len(set(rows)) == 200 and np.mean(log[rows].ages() >= 3) > 0.75
    policy = FittedQ(seed=0).fit(log[rows])
    assert heater(driving(policy), delay=3, drift=0).rewards.mean() > 0.1 * log.rewards.mean()


@pytest.mark.parametrize("field", ["observations", "actions", "rewards"])
def test_one_wild_cell_is_set_aside(field):
    log = slider_log()
    getattr(log, field)[123] = 9999
    policy = FittedQ(gamma=0.8, seed=0).fit(log)
    assert "set aside: 1 " in policy.summary()
    np.testing.assert_allclose(policy.predict([[-0.8], [0], [0.8]])[0].ravel(), [1, 0, -1], atol=0.02)


def test_a_given_reward_needs_none_in_the_log_and_can_be_changed_after_loading(tmp_path):
    log = slider_log()
    log.rewards = None
    FittedQ(gamma=0.8, seed=0, reward="-(next_state[0] - 0.5)**2").fit(log).save(tmp_path / "policy")
    policy = contend.load(tmp_path / "policy")
    assert policy.predict([0.45])[0] == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="finite"):
        policy.reward = "sqrt(state[0])"
    policy.reward = "-(next_state[0] + 0.3)**2"
    assert policy.plan() and policy.predict([-0.25])[0] == pytest.approx(-0.5, abs=0.05)


def test_a_given_reward_sees_the_log_s_own_actions():
    log = slider_log(200, choices=[-0.5, 0.25, 0.5])
    assert FittedQ(gamma=0.5, seed=0, reward="-(action[0] - 0.25)**2").fit(log).predict([0])[0] == 0.25


def test_the_policy_stops_short_of_a_limit():
    policy = FittedQ(gamma=0.8, seed=0, limits={0: (0.3, None)}).fit(slider_log())
    place = np.array([0.9])
    for _ in range(30):
        place = place + 0.1 * policy.predict(place)[0]
    assert 0.3 <= place[0] < 0.4
    with pytest.raises(ValueError, match="columns"):
        FittedQ(limits={1: (0, 1)}).fit(slider_log())


def test_the_interval_holds_the_return_of_a_policy_that_leaves_the_log():
    policy, log = (
        FittedQ(gamma=0.9, seed=0, reward="-(next_state[0] - 1.2)**2").fit(slider_log()),
        slider_log(200),
    )
    policy.reward = None
    log.observations, log.next_observations, log.actions = (
        0.1 * part for part in (log.observations, log.next_observations, log.actions)
    )
    log.rewards = -(log.next_observations[:, 0] ** 2)
    places, true = log.observations[log.episode_starts()], 0
    for step in range(20):
        places = places + 0.1 * policy.predict(places)[0]
        true -= 0.9**step * np.mean(places**2)
    low, high = policy.estimate(log).interval
    assert low <= true <= high < 0
