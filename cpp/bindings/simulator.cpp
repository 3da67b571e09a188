#include "control/simulator.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/intervals.hpp"

namespace contend::bindings {

namespace {

using namespace py::literals;

Task create_task(const Function& reward, const std::optional<Function>& final_reward,
                 const std::optional<Function>& ending_odds, py::handle termination_bounds,
                 const std::vector<std::tuple<int, double, double, double>>& limit_rows, py::handle rewards,
                 py::handle final_rewards, py::handle values, double gamma) {
    std::vector<Limit> limits;
    limits.reserve(limit_rows.size());
    for (const auto& [feature, low, high, margin] : limit_rows) {
        require_between("a lower limit", low, -infinity, high);
        limits.push_back({.feature = feature, .allowed = {.low = low, .high = high}, .margin = margin});
    }
    return {.reward = reward,
            .final_reward = final_reward,
            .ending_odds = ending_odds,
            .termination_bounds = intervals(termination_bounds, infinity),
            .limits = std::move(limits),
            .rewards = intervals(rewards).at(0),
            .final_rewards = intervals(final_rewards).at(0),
            .values = intervals(values).at(0),
            .gamma = gamma};
}

// Each start is followed through the next `steps` rows of actions.
py::tuple simulate(const Simulator& simulator, py::handle start_source, py::handle action_source,
                   py::ssize_t steps) {
    const py::ssize_t size = simulator.encoder().state_size();
    const Table starts(start_source, "starts", size);
    const Table actions(action_source, "actions", simulator.encoder().actions().size());
    require_size("actions", actions.rows(), starts.rows() * steps);
    Doubles states = starts.results({steps, size});
    Doubles rewards = starts.results({steps});
    Doubles survivals = starts.results({steps});
    for_rows(actions.rows(), [&, first = states.mutable_data(), reward = rewards.mutable_data(),
                              survival = survivals.mutable_data(), &work = scratch()](py::ssize_t row) {
        double* state = first + (row * size);
        std::copy_n(row % steps == 0 ? starts[row / steps] : state - size, size, state);
        const Outcome outcome = simulator.step(state, actions[row], work);
        reward[row] = outcome.reward;
        survival[row] = outcome.survival;
    });
    return py::make_tuple(states, rewards, survivals);
}

}  // namespace

void bind_simulator(py::module_& module) {
    py::class_<Task>(module, "Task")
        .def(py::init(&create_task), "reward"_a, "final_reward"_a, "ending_odds"_a, "termination_bounds"_a,
             "limits"_a, "rewards"_a, "final_rewards"_a, "values"_a, "gamma"_a);
    py::class_<Simulator, std::shared_ptr<Simulator>>(module, "Simulator")
        .def(py::init<Dynamics, Task>(), "dynamics"_a, "task"_a)
        .def("simulate", simulate);
}

}  // namespace contend::bindings
