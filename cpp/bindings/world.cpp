#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "planning/world.hpp"

namespace contend::bindings {

namespace {

std::vector<Interval> intervals(py::handle source, double largest = max_magnitude) {
    const std::vector<double> ends = flat(source);
    require_all_between("an interval's end", ends, -largest, largest);
    std::vector<Interval> pairs;
    for (std::size_t i = 0; i + 1 < ends.size(); i += 2) {
        require_between("an interval's low end", ends[i], -infinity, ends[i + 1]);
        pairs.push_back({.low = ends[i], .high = ends[i + 1]});
    }
    return pairs;
}

std::vector<Circle> circles(py::handle geometry) {
    const auto columns = flat<int>(geometry.attr("circles"));
    const auto centres = flat(geometry.attr("centres"));
    const auto radii = flat(geometry.attr("radii"));
    require_all_between("a circle's centre", centres, -max_magnitude, max_magnitude);
    require_all_between("a circle's radius", radii, 1e-120, max_magnitude);
    std::vector<Circle> found;
    for (std::size_t i = 0; i + 1 < columns.size(); i += 2) {
        found.push_back({.x = columns[i],
                         .y = columns[i + 1],
                         .centre = {centres.at(i), centres.at(i + 1)},
                         .aspect = radii.at(i + 1) / radii.at(i)});
    }
    return found;
}

// Reads the attributes of Python's `WorldModel`.
std::shared_ptr<World> create_world(const Actions& actions, py::handle model) {
    const auto predictor = [&](const char* name) -> std::optional<Predictor> {
        const py::object part = model.attr(name);
        if (part.is_none()) return std::nullopt;
        return part.attr("core").cast<Predictor>();
    };
    return std::make_shared<World>(WorldParts{
        .actions = actions,
        .remembers_action = model.attr("remembers_action").cast<bool>(),
        .lines = flat<int>(model.attr("geometry").attr("lines")),
        .circles = circles(model.attr("geometry")),
        .change = model.attr("change").attr("core").cast<Predictor>(),
        .reward = model.attr("reward").attr("core").cast<Predictor>(),
        .final_reward = predictor("final_reward"),
        .ending_odds = predictor("ending_odds"),
        .bounds = intervals(model.attr("bounds")),
        .limits = intervals(model.attr("limits"), infinity),
        .known = intervals(model.attr("known")),
        .rewards = intervals(model.attr("rewards")).at(0),
        .final_rewards = intervals(model.attr("final_rewards")).at(0),
        .values = intervals(model.attr("values")).at(0),
    });
}

// Each start is followed through the next `steps` rows of actions.
py::tuple simulate(const World& world, py::handle start_source, py::handle action_source, py::ssize_t steps) {
    const py::ssize_t size = world.state_size();
    const Table starts(start_source, "starts", size);
    const Table actions(action_source, "actions", world.actions().size());
    require_size("actions", actions.rows(), starts.rows() * steps);
    Doubles states = starts.results({steps, size});
    Doubles rewards = starts.results({steps});
    Doubles survivals = starts.results({steps});
    Vector input;
    for_rows(actions.rows(), [&, state = states.mutable_data(), reward = rewards.mutable_data(),
                              survival = survivals.mutable_data(), &work = scratch()](py::ssize_t row) {
        if (row % steps == 0) std::copy_n(starts[row / steps], size, input.begin());
        const Outcome outcome = world.step(input.data(), actions[row], work);
        std::copy_n(input.begin(), size, state + (row * size));
        reward[row] = outcome.reward;
        survival[row] = outcome.survival;
    });
    return py::make_tuple(states, rewards, survivals);
}

}  // namespace

void bind_world(py::module_& module) {
    py::class_<World, std::shared_ptr<World>>(module, "World")
        .def(py::init(&create_world))
        .def("simulate", simulate);
}

}  // namespace contend::bindings
