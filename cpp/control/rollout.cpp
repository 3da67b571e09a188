#include "control/rollout.hpp"

#include <cmath>

namespace contend {

namespace {

constexpr double negligible_survival = 0.02;

struct Decision {
    double best_q;
    double taken_q;
    Stretch stretch;
};

// A plant in the model, under a controller.
class Run {
  public:
    Run(const Controller& controller, const double* start, Disturbance& disturbance, Workspace& work)
        : controller_(&controller), disturbance_(&disturbance), work_(&work) {
        std::copy_n(start, controller.encoder().state_size(), result.end.begin());
        controller.start(state(), memory_.data());
    }

    double* state() { return result.end.data(); }

    Decision decide(const RolloutSettings& settings) {
        const Lookahead* lookahead = controller_->lookahead();
        const Encoder& encoder = controller_->encoder();
        const std::optional<double> best = choose();
        std::optional<double> taken = best;
        if (disturbance_->random.uniform() < settings.randomness && best) {
            encoder.actions().draw(disturbance_->random, action_.data());
            encoder.actions().saturate(encoder.previous_action(state()), action_.data());
            taken = lookahead->q(controller_->simulator(), state(), action_.data(), *work_);
        }
        Stretch stretch;
        bool repeating = best.has_value();
        for (int step = 0; step < settings.repeat && stretch.discount > 0.0; ++step) {
            if (step > 0 && !repeating) repeating = choose().has_value();
            stretch.add(apply(), controller_->simulator().task().gamma);
        }
        if (!best && lookahead != nullptr)
            taken = stretch.before(lookahead->values.predict_one(state(), *work_));
        return {
            .best_q = best.value_or(taken.value_or(0.0)), .taken_q = taken.value_or(0.0), .stretch = stretch};
    }

    Rollout result;

  private:
    std::optional<double> choose() {
        return controller_->decide(state(), memory_.data(), action_.data(), *work_);
    }

    Outcome apply() {
        const Actions& actions = controller_->encoder().actions();
        for (int f = 0; f < actions.size(); ++f) {
            const double span = actions.factor(f).high - actions.factor(f).low;
            if (has_acted_ && span > 0.0) result.movement += std::abs(action_[f] - last_[f]) / span;
            last_[f] = action_[f];
        }
        has_acted_ = true;
        controller_->remember(state(), action_.data(), memory_.data());
        return controller_->simulator().step(state(), action_.data(), *work_, disturbance_);
    }

    const Controller* controller_;
    Disturbance* disturbance_;
    Workspace* work_;
    Vector memory_;
    Vector action_;
    Vector last_;
    bool has_acted_ = false;
};

}  // namespace

Rollout roll_out(const Controller& controller, const double* start, const RolloutSettings& settings,
                 Disturbance& disturbance, Workspace& work, Targets& targets) {
    const Task& task = controller.simulator().task();
    const Lookahead* lookahead = controller.lookahead();
    const double full_discount = std::pow(task.gamma, settings.repeat);
    Run run(controller, start, disturbance, work);
    std::vector<Decision> decisions;
    while (std::ssize(decisions) < settings.decisions) {
        if (lookahead != nullptr) {
            targets.states.insert(targets.states.end(), run.state(),
                                  run.state() + controller.encoder().state_size());
        }
        if (std::ssize(decisions) == settings.decisions / 2) run.result.movement = 0.0;
        const Stretch stretch = decisions.emplace_back(run.decide(settings)).stretch;
        run.result.whole = {.reward = run.result.whole.before(stretch.reward),
                            .discount = run.result.whole.discount * stretch.discount};
        if (stretch.discount <= negligible_survival * full_discount) break;
    }
    if (lookahead == nullptr) return run.result;

    // Each target is the one-step backup (21) plus a share of how far the Q of the action taken was off.
    double next = lookahead->values.predict_one(run.state(), work);
    targets.returns.resize(targets.returns.size() + decisions.size());
    auto target = targets.returns.rbegin();
    for (std::size_t i = decisions.size(); i-- > 0;) {
        const double error = decisions[i].stretch.before(next) - decisions[i].taken_q;
        *target++ = next = task.values.nearest(decisions[i].best_q + (settings.trace * error));
    }
    return run.result;
}

}  // namespace contend
