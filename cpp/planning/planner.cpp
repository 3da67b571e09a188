#include "planning/planner.hpp"

#include <cmath>

#include "pool/checks.hpp"

namespace contend {

namespace {

constexpr double negligible_survival = 0.02;

void draw(const World& world, const double* state, Random& random, double* action) {
    Vector low;
    Vector high;
    world.actions().reachable(world.previous_action(state), low.data(), high.data());
    for (int f = 0; f < world.actions().size(); ++f) {
        const int categories = world.actions().factor(f).categories;
        action[f] = categories == 0 ? std::lerp(low[f], high[f], random.uniform())
                                    : static_cast<double>(random.below(categories));
    }
}

}  // namespace

Planner::Planner(std::shared_ptr<const World> world, Predictor values, double gamma, int hold)
    : world_(std::move(world)), values_(std::move(values)), gamma_(gamma), hold_(hold) {
    values_.require_shape(world_->state_size(), 1);
    require_between("gamma", gamma, 0, 1);
    require_between("hold", hold, 1, 1000);
}

Lookahead Planner::hold(const double* state, const double* action, Workspace& work, Random* random) const {
    Lookahead ahead;
    std::copy_n(state, world_->state_size(), ahead.state.begin());
    for (int step = 0; step < hold_ && ahead.discount > 0.0; ++step) {
        const Outcome outcome = world_->step(ahead.state.data(), action, work, random);
        ahead.reward += ahead.discount * outcome.reward;
        ahead.discount *= gamma_ * outcome.survival;
    }
    return ahead;
}

Lookahead Planner::look_ahead(const double* state, const double* action, Workspace& work) const {
    Lookahead ahead = hold(state, action, work, nullptr);
    if (ahead.discount > 0.0) ahead.value = values_.predict_one(ahead.state.data(), work);
    return ahead;
}

Lookahead Planner::decide(const double* state, double* action, Workspace& work) const {
    Lookahead best;
    bool first = true;
    const auto worth = [&](const double* candidate) {
        const Lookahead ahead = look_ahead(state, candidate, work);
        if (std::exchange(first, false) || ahead.q() > best.q()) best = ahead;
        return ahead.q();
    };
    world_->actions().maximise(world_->previous_action(state), worth, action);
    return best;
}

double Planner::roll_out(const double* start, const RolloutSettings& settings, Random& random,
                         Workspace& work, Rollouts& rollouts) const {
    const int size = world_->state_size();
    const double full_discount = std::pow(gamma_, hold_);
    Vector state;
    Vector action;
    std::copy_n(start, size, state.begin());
    double total = 0.0;
    double discount = 1.0;
    rollouts.steps.clear();
    for (int decision = 0; decision < settings.decisions; ++decision) {
        Lookahead ahead = decide(state.data(), action.data(), work);
        const double greedy = ahead.q();
        if (random.uniform() < settings.randomness) {
            draw(*world_, state.data(), random, action.data());
            ahead = look_ahead(state.data(), action.data(), work);
        }
        const double taken = ahead.q();
        ahead = hold(state.data(), action.data(), work, &random);
        rollouts.states.insert(rollouts.states.end(), state.begin(), state.begin() + size);
        rollouts.steps.push_back(
            {.best_q = greedy, .taken_q = taken, .reward = ahead.reward, .discount = ahead.discount});
        total += discount * ahead.reward;
        discount *= ahead.discount;
        state = ahead.state;
        if (ahead.discount <= negligible_survival * full_discount) break;
    }

    // Each target is the one-step backup (21) plus a share of how far the Q of the action taken was off.
    double next = values_.predict_one(state.data(), work);
    rollouts.targets.resize(rollouts.targets.size() + rollouts.steps.size());
    auto target = rollouts.targets.rbegin();
    for (std::size_t i = rollouts.steps.size(); i-- > 0;) {
        const auto& step = rollouts.steps[i];
        const double error = step.reward + (step.discount * next) - step.taken_q;
        *target++ = next = world_->values().nearest(step.best_q + (settings.trace * error));
    }
    return total;
}

}  // namespace contend
