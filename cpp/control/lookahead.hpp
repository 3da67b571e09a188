// Q(s, a) by looking ahead: repeat the action for a few steps of the model, then ask the value function.
#pragma once

#include <utility>

#include "control/search.hpp"
#include "control/simulator.hpp"

namespace contend {

// The rewards of some steps in a row.
struct Stretch {
    double reward = 0.0;    // their discounted sum
    double discount = 1.0;  // of what follows; 0 once the episode has ended

    void add(Outcome outcome, double gamma) {
        reward += discount * outcome.reward;
        discount *= gamma * outcome.survival;
    }
    [[nodiscard]] double before(double value) const { return reward + (discount * value); }  // (21)
};

struct Lookahead {
    Function values;
    int repeat;
    Effort effort;

    [[nodiscard]] double q(const Simulator& simulator, const double* start, const double* action,
                           Workspace& work) const {
        Vector state;
        std::copy_n(start, simulator.encoder().state_size(), state.begin());
        Stretch ahead;
        for (int step = 0; step < repeat && ahead.discount > 0.0; ++step) {
            ahead.add(simulator.step(state.data(), action, work), simulator.task().gamma);
        }
        return ahead.before(ahead.discount > 0.0 ? values.predict_one(state.data(), work) : 0.0);
    }

    // Writes the best action, and returns its Q.
    double decide(const Simulator& simulator, const double* state, double* action, Workspace& work) const {
        double best = -infinity;
        const auto worth = [&](const double* candidate) {
            const double value = q(simulator, state, candidate, work);
            best = std::max(best, value);
            return value;
        };
        const Encoder& encoder = simulator.encoder();
        Search(encoder.actions(), encoder.previous_action(state), effort, worth).maximise(action);
        return best;
    }
};

}  // namespace contend
