"""One round of planning: each planner drafts a controller, and the trial picks among them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from contend.checks import require_whole
from contend.control import regulator as lq
from contend.control.controller import Controller, Law, Lookahead
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Trial, lead
from contend.control.value_iteration import ValueIteration
from contend.experience.actions import ActionCodec
from contend.hints import State, Work
from contend.model.function import Function

TRIAL, LONG_TRIAL = 1.4, 3.5  # horizons; later rounds can afford to see whether a plant fails late
MAX_DOUBTS = 5
MOSTLY = 0.8  # share of the runs
RIVAL_TRIALS, CLEARLY = (
    24,
    0.02,
)  # against a trusted controller: runs from starts, and the share of its cost to save


@dataclass(frozen=True)
class Plan:
    controller: Controller
    draft: Function | None = None  # where value iteration stands, if that is not the controller's V
    is_settled: bool = False  # whether a law alone takes the plant to the reward's peak: no need to search on
    doubts: int = 0  # rounds in which a law was used although it failed in the model

    @property
    def simulator(self) -> Simulator:
        return self.controller.simulator

    def state(self) -> State:
        draft = self.draft and self.draft.state()
        return {
            "controller": self.controller.state(),
            "draft": draft,
            "is_settled": self.is_settled,
            "doubts": self.doubts,
        }

    @classmethod
    def from_state(cls, state: State, features: int, actions: ActionCodec) -> Self:
        controller = Controller.from_state(state["controller"], actions)
        if (own := controller.simulator.encoder.features) != features:
            raise ValueError(f"its model has {own} features, but its observations {features}")
        draft = state["draft"] and Function.from_state(state["draft"])
        if draft:
            _ = Controller(controller.simulator, lookahead=Lookahead(draft)).core  # checks its shape
        return cls(controller, draft, bool(state["is_settled"]), require_whole("doubts", state["doubts"]))


def plan(
    simulator: Simulator, origins: Origins, old: Plan | None, news: int, rng: np.random.Generator
) -> Work[Plan]:
    """Go on from an older plan. The effort grows with `news`, the real steps that it has not seen."""
    if old and (not old.simulator.encoder.matches(simulator.encoder) or old.simulator.task.is_flat):
        old = None
    doubts = old.doubts if old else 0
    law: Law | None = None
    whole: Controller | None = None
    if regulator := (yield from lq.Regulator.find(simulator, origins, rng)):
        states = np.vstack([origins.near_starts(lq.TRIALS), origins.anywhere(lq.TRIALS)])
        trial = Trial.lasting(lq.HORIZONS, simulator, states, noise=1)
        incumbent = (
            replace(old.controller.law, region=np.zeros((0, 0))) if old and old.controller.law else None
        )
        if design := (yield from regulator.tune(trial, incumbent)):
            whole = Controller(regulator.simulator, design.law)
            runs = yield from trial.run(whole)
            arrived = regulator.arrivals(runs, design.law)
            # Where it neither arrives nor is doomed, it is stuck, and there may be a way round.
            if (
                arrived[: lq.TRIALS].mean() >= MOSTLY
                and np.mean(arrived | (runs.survivals < 0.5)) >= lq.RELIABLY
            ):
                return Plan(whole, is_settled=regulator.is_peak)
            # It may fail only where the model has little to go on. Following it brings just those steps.
            plausible = (
                regulator.holds_if_linear(design.law, states[: lq.TRIALS], trial.decisions).mean() >= MOSTLY
            )
            if (
                plausible
                and doubts < MAX_DOUBTS
                and not (old and old.controller.lookahead and old.controller.law)
            ):
                return Plan(whole, is_settled=regulator.is_peak, doubts=doubts + 1)
            law = yield from regulator.confined(design, origins, rng)

    iteration = ValueIteration(simulator, law, origins, rng)
    best = (old and old.controller.lookahead) or Lookahead(iteration.blank())
    if simulator.task.is_flat:
        return Plan(Controller(simulator, lookahead=Lookahead(iteration.blank())))
    count = min(4 + news // 40, 32)
    horizons = LONG_TRIAL if simulator.task.final_reward and news >= 250 else TRIAL
    trial = Trial.lasting(
        horizons, simulator, np.vstack([origins.near_starts(count), origins.anywhere(count)])
    )
    outcome = yield from iteration.improve(
        best, (old and old.draft) or best.values, trial, min(6 + news // 10, 40)
    )
    if (
        whole
        and lead(
            outcome.returns,
            (yield from trial.run(replace(whole, simulator=simulator, guarded=False))).returns,
        )
        < 0
    ):
        return Plan(whole, outcome.draft, doubts=doubts)
    draft = None if outcome.draft is outcome.best.values else outcome.draft
    return Plan(Controller(simulator, law, outcome.best), draft, doubts=doubts)


def surpasses(new: Plan, old: Plan | None, rival: Controller, origins: Origins) -> Work[bool]:
    """Whether learning clearly beats a trusted controller.

    The new plan was tuned to the flaws of this very model. So the old one must win here too: for that one,
    the steps since are held out.
    """
    simulator = new.simulator
    if old is None or not old.simulator.encoder.matches(simulator.encoder):
        return False
    trial = Trial.lasting(
        TRIAL, simulator, np.vstack([origins.near_starts(RIVAL_TRIALS), origins.anywhere(RIVAL_TRIALS // 4)])
    )
    bar = (yield from trial.run(rival)).returns
    cost = simulator.task.best_value * (1 - trial.discount(simulator)) - bar.mean()
    for controller in (new.controller, replace(old.controller, simulator=simulator)):
        if lead((yield from trial.run(controller)).returns, bar) <= CLEARLY * abs(cost):
            return False
    return True
