"""One round of planning: each planner drafts a controller, and the trial picks among them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from contend.checks import require_whole
from contend.control import policy_search
from contend.control.controller import Controller, Law, Lookahead
from contend.control.regulator import Regulator
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Trial, lead
from contend.control.tuning import RELIABLY, Tuner, confined
from contend.control.value_iteration import ValueIteration
from contend.experience.actions import ActionCodec
from contend.hints import State, Work
from contend.model.function import Function

TRIAL, LONG_TRIAL = 1.4, 3.5  # horizons; later rounds can afford to see whether a plant fails late
LAW_TRIALS = 10  # runs from starts, and as many from elsewhere
MAX_DOUBTS = 9
MOSTLY = 0.8  # share of the runs
FINAL_STARTS, FINAL_ELSEWHERE = 24, 8  # runs of a trial between controllers of different kinds
CLEARLY = 0.02  # share of the incumbent's cost that a challenger must save there
SEARCH_NEWS = 100  # steps, from which a round can afford a policy search


@dataclass(frozen=True)
class Plan:
    controller: Controller
    draft: Function | None = None  # where value iteration stands, if that is not the controller's V
    policy_draft: Function | None = None  # where the policy search stands
    is_settled: bool = False  # whether a law alone takes the plant to the reward's peak: no need to search on
    doubts: int = 0  # grows with each round in which a law fails in the model

    @property
    def simulator(self) -> Simulator:
        return self.controller.simulator

    def state(self) -> State:
        return {
            "controller": self.controller.state(),
            "draft": self.draft and self.draft.state(),
            "policy_draft": self.policy_draft and self.policy_draft.state(),
            "is_settled": self.is_settled,
            "doubts": self.doubts,
        }

    @classmethod
    def from_state(cls, state: State, features: int, actions: ActionCodec) -> Self:
        controller = Controller.from_state(state["controller"], actions)
        if (own := controller.simulator.encoder.features) != features:
            raise ValueError(f"its model has {own} features, but its observations {features}")
        draft, policy = (state[key] and Function.from_state(state[key]) for key in ("draft", "policy_draft"))
        if draft or policy:  # the core checks their shapes
            _ = Controller(
                controller.simulator, lookahead=Lookahead(draft) if draft else None, policy=policy
            ).core
        return cls(
            controller, draft, policy, bool(state["is_settled"]), require_whole("doubts", state["doubts"])
        )


def plan(
    simulator: Simulator,
    origins: Origins,
    old: Plan | None,
    news: int,
    rng: np.random.Generator,
    may_search: bool = True,
) -> Work[Plan]:
    """Go on from an older plan. The effort grows with `news`, the real steps that it has not seen."""
    if old and (not old.simulator.encoder.matches(simulator.encoder) or old.simulator.task.is_flat):
        old = None
    regulator = yield from Regulator.find(simulator, origins, rng)
    starts = origins.near_starts(LAW_TRIALS)
    trial = Trial.lasting(1, simulator, np.vstack([starts, origins.anywhere(LAW_TRIALS)]), noise=1)
    design = regulator and (
        yield from Tuner(regulator, trial, origins.visited).best(old.controller.law if old else None)
    )
    if not regulator or not design:
        return (yield from _find_the_way(simulator, None, origins, old, news, rng, may_search))

    alone, doubts = Controller(regulator.simulator, design.law), old.doubts if old else 0
    runs = yield from trial.run(alone)
    arrived = regulator.arrivals(runs, design.law)
    faced, survived = regulator.faces(trial.origins), runs.survivals > 0.5
    # Where it is not doomed, but does not arrive or goes a long way round, there may be a better way.
    is_stuck = ~(arrived & faced) & survived
    if arrived[: len(starts)].mean() >= MOSTLY and is_stuck.mean() <= 1 - RELIABLY:
        return Plan(alone, is_settled=regulator.is_peak)
    # It may fail only where the model has little to go on, and following it brings just those steps. But to
    # be stuck is a surer sign than to fall that the task needs more than a law.
    doubts += 3 if is_stuck[: len(starts)].mean() > 1 - MOSTLY else 1
    is_local = faced[: len(starts)].mean() >= MOSTLY and (faced | ~survived).all()
    hands_over = old and old.controller.law and old.controller.lookahead
    if doubts <= MAX_DOUBTS and is_local and not hands_over:
        return Plan(alone, is_settled=regulator.is_peak, doubts=doubts)

    law = yield from confined(regulator, design, origins, rng)
    whole = yield from _find_the_way(simulator, law, origins, old, news, rng, may_search)
    winner = yield from contest(whole.controller, [replace(alone, simulator=simulator)], origins)
    return replace(whole, controller=winner, doubts=doubts)


def _find_the_way(
    simulator: Simulator,
    law: Law | None,
    origins: Origins,
    old: Plan | None,
    news: int,
    rng: np.random.Generator,
    may_search: bool,
) -> Work[Plan]:
    """A controller for everywhere outside the law's region."""
    iteration = ValueIteration(simulator, law, origins, rng)
    if simulator.task.is_flat:
        return Plan(Controller(simulator, lookahead=Lookahead(iteration.blank())))
    best = (old and old.controller.lookahead) or Lookahead(iteration.blank())
    draft, policy = (old and old.draft) or best.values, old.controller.policy if old else None
    if policy is None:
        count = min(max(4 + news // 40, 10), 32)
        horizons = LONG_TRIAL if simulator.task.final_reward and news >= 250 else TRIAL
        trial = Trial.lasting(
            horizons, simulator, np.vstack([origins.near_starts(count), origins.anywhere(count)])
        )
        best, draft = yield from iteration.improve(best, draft, trial, min(6 + news // 10, 40))
    by_values, sketch = Controller(simulator, law, best), old.policy_draft if old else None
    challengers = [by_values] if policy else []
    if may_search and news >= SEARCH_NEWS:
        sketch = yield from policy_search.search(by_values, sketch, origins, min(15 + news // 10, 50), rng)
        challengers += [replace(by_values, policy=sketch)] if sketch else []
    winner = yield from contest(replace(by_values, policy=policy), challengers, origins)
    return Plan(winner, None if draft is best.values else draft, sketch)


def contest(incumbent: Controller, challengers: list[Controller], origins: Origins) -> Work[Controller]:
    """The challenger that is most clearly ahead of the incumbent, or else the incumbent."""
    if not challengers:
        return incumbent
    leads = yield from _leads(incumbent, challengers, origins)
    return [incumbent, *challengers][np.argmax([0, *leads])]


def _leads(incumbent: Controller, challengers: list[Controller], origins: Origins) -> Work[list[float]]:
    """Positive for those that clearly win."""
    simulator = incumbent.simulator
    trial = Trial.lasting(
        TRIAL, simulator, np.vstack([origins.near_starts(FINAL_STARTS), origins.anywhere(FINAL_ELSEWHERE)])
    )
    bar, leads = (yield from trial.run(incumbent)).returns, []
    cost = simulator.task.best_value * (1 - trial.discount(simulator)) - bar.mean()
    for challenger in challengers:
        leads.append(lead((yield from trial.run(challenger)).returns, bar) - CLEARLY * abs(cost))
    return leads


def surpasses(new: Plan, old: Plan | None, rival: Controller, origins: Origins) -> Work[bool]:
    """Whether learning clearly beats a trusted controller.

    The new plan was tuned to the flaws of this very model. So the old one must win here too: for that one,
    the steps since are held out.
    """
    simulator = new.simulator
    if old is None or not old.simulator.encoder.matches(simulator.encoder):
        return False
    return (
        min(
            (
                yield from _leads(
                    rival, [new.controller, replace(old.controller, simulator=simulator)], origins
                )
            )
        )
        > 0
    )
