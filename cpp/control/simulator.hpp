// A task on a plant's dynamics: the learned stand-in for an environment.
#pragma once

#include <utility>

#include "control/task.hpp"
#include "model/dynamics.hpp"

namespace contend {

class Simulator {
  public:
    Simulator(Dynamics dynamics, Task task) : dynamics_(std::move(dynamics)), task_(std::move(task)) {
        const int features = encoder().features();
        const int columns = dynamics_.inputs() + features;
        task_.reward.require_shape(columns, 1);
        if (task_.final_reward) task_.final_reward->require_shape(columns, 1);
        if (task_.ending_odds) task_.ending_odds->require_shape(columns, 1);
        require_size("the termination bounds", task_.termination_bounds.size(), features);
        require_between("gamma", task_.gamma, 0, 1);
        for (const Limit& limit : task_.limits) {
            require_between("a limit's feature", limit.feature, 0, features - 1);
            require_between("a limit's margin", limit.margin, 1e-300, infinity);
        }
    }

    [[nodiscard]] const Dynamics& dynamics() const { return dynamics_; }
    [[nodiscard]] const Encoder& encoder() const { return dynamics_.encoder(); }
    [[nodiscard]] const Task& task() const { return task_; }

    // Advances the state in place. Leaving the data or the limits counts as the worst outcome.
    Outcome step(double* state, const double* action, Workspace& work,
                 Disturbance* disturbance = nullptr) const {
        Step step;
        dynamics_.step(state, action, step, work, disturbance);
        const double trespass = task_.trespass(state);
        return task_.judge(step, state, std::min(dynamics_.straying(state) + (trespass * trespass), 1.0),
                           work);
    }

  private:
    Dynamics dynamics_;
    Task task_;
};

}  // namespace contend
