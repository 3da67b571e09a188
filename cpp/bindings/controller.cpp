#include "control/controller.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "control/rollout.hpp"

namespace contend::bindings {

namespace {

using namespace py::literals;

// A running controller's history is its encoder's, followed by its law's memory.
py::ssize_t history_size(const Controller& controller) {
    return controller.encoder().history_size() + controller.memory_size();
}

// Rows of features, each with its history.
class Situations {
  public:
    Situations(const Controller& controller, py::handle features, py::handle histories)
        : features(features, "the observation", controller.encoder().features()),
          histories(histories, "the state", history_size(controller)),
          encoder_(&controller.encoder()) {
        this->histories.require_rows(this->features);
    }

    [[nodiscard]] Vector state(py::ssize_t row) const {
        Vector state;
        encoder_->recall(features[row], histories[row], state.data());
        return state;
    }
    [[nodiscard]] const double* memory(py::ssize_t row) const {
        return histories[row] + encoder_->history_size();
    }

    const Table features;
    const Table histories;

  private:
    const Encoder* encoder_;
};

Doubles act(const Controller& controller, py::handle features, py::handle histories) {
    const Situations rows(controller, features, histories);
    const py::ssize_t size = controller.encoder().actions().size();
    Doubles actions = rows.features.results({size});
    for_rows(rows.features.rows(), [&, action = actions.mutable_data(), &work = scratch()](py::ssize_t row) {
        controller.decide(rows.state(row).data(), rows.memory(row), action + (row * size), work);
    });
    return actions;
}

Doubles guard(const Controller& controller, py::handle features, py::handle histories, py::handle source) {
    const Situations rows(controller, features, histories);
    const py::ssize_t size = controller.encoder().actions().size();
    const Table wanted(source, "actions", size);
    wanted.require_rows(rows.features);
    Doubles actions = wanted.results({size});
    for_rows(wanted.rows(), [&, action = actions.mutable_data(), &work = scratch()](py::ssize_t row) {
        std::ranges::copy(wanted.row(row), action + (row * size));
        controller.guard(rows.state(row).data(), rows.memory(row), action + (row * size), work);
    });
    return actions;
}

// The histories after these actions.
Doubles remember(const Controller& controller, py::handle features, py::handle histories, py::handle source) {
    const Situations rows(controller, features, histories);
    const Table actions(source, "actions", controller.encoder().actions().size());
    actions.require_rows(rows.features);
    const py::ssize_t size = history_size(controller);
    Doubles results = rows.features.results({size});
    for_rows(actions.rows(), [&, first = results.mutable_data()](py::ssize_t row) {
        double* history = first + (row * size);
        std::ranges::copy(rows.histories.row(row), history);
        controller.remember(rows.state(row).data(), actions[row],
                            history + controller.encoder().history_size());
        controller.encoder().remember(rows.features[row], actions[row], history);
    });
    return results;
}

// The same histories, with the memory of a law that has just taken over.
Doubles start(const Controller& controller, py::handle features, py::handle histories) {
    const Situations rows(controller, features, histories);
    const py::ssize_t size = history_size(controller);
    Doubles results = rows.features.results({size});
    for_rows(rows.features.rows(), [&, first = results.mutable_data()](py::ssize_t row) {
        std::ranges::copy(rows.histories.row(row), first + (row * size));
        controller.start(rows.state(row).data(), first + (row * size) + controller.encoder().history_size());
    });
    return results;
}

Doubles states(const Controller& controller, py::handle features, py::handle histories) {
    const Situations rows(controller, features, histories);
    const py::ssize_t size = controller.encoder().state_size();
    Doubles results = rows.features.results({size});
    for_rows(rows.features.rows(), [&, first = results.mutable_data()](py::ssize_t row) {
        std::copy_n(rows.state(row).begin(), size, first + (row * size));
    });
    return results;
}

Doubles q_values(const Controller& controller, py::handle features, py::handle histories, py::handle source) {
    const Situations rows(controller, features, histories);
    const Table actions(source, "actions", controller.encoder().actions().size());
    Doubles values = rows.features.results({actions.rows()});
    for_rows(values.size(), [&, value = values.mutable_data(), &work = scratch()](py::ssize_t at) {
        const py::ssize_t row = at / actions.rows();
        value[at] =
            controller.q(rows.state(row).data(), rows.memory(row), actions[at % actions.rows()], work);
    });
    return values;
}

// For each state, the action that looking ahead finds, its Q, and the mean Q of the given actions.
py::tuple search(const Controller& controller, py::handle state_source, py::handle action_source) {
    const Lookahead* lookahead = controller.lookahead();
    if (lookahead == nullptr) throw py::value_error("the controller does not look ahead");
    const Simulator& simulator = controller.simulator();
    const py::ssize_t size = controller.encoder().actions().size();
    const Table states(state_source, "states", controller.encoder().state_size());
    const Table others(action_source, "actions", size);
    Doubles actions = states.results({size});
    Doubles bests = states.results();
    Doubles means = states.results();
    for_rows(states.rows(), [&, action = actions.mutable_data(), best = bests.mutable_data(),
                             mean = means.mutable_data(), &work = scratch()](py::ssize_t row) {
        best[row] = lookahead->decide(simulator, states[row], action + (row * size), work);
        mean[row] = 0.0;
        for (py::ssize_t i = 0; i < others.rows(); ++i) {
            mean[row] +=
                lookahead->q(simulator, states[row], others[i], work) / static_cast<double>(others.rows());
        }
    });
    return py::make_tuple(actions, bests, means);
}

// A run depends on its seed and its row alone, so two controllers meet the same disturbances.
py::tuple roll_out(const Controller& controller, py::handle start_source, py::handle load_source,
                   int decisions, int repeat, double noise, double randomness, double trace,
                   std::uint64_t seed) {
    const py::ssize_t size = controller.encoder().state_size();
    const Table starts(start_source, "starts", size);
    const Table loads(load_source, "loads", controller.encoder().coordinates());
    loads.require_rows(starts);
    const RolloutSettings settings{
        .decisions = decisions, .repeat = repeat, .randomness = randomness, .trace = trace};
    Targets targets;
    Doubles totals = starts.results({3});
    Doubles ends = starts.results({size});
    for_rows(starts.rows(), [&, total = totals.mutable_data(), end = ends.mutable_data(),
                             &work = scratch()](py::ssize_t row) {
        Disturbance disturbance{.random = {Random{seed + row}.bits()}, .noise = noise};
        std::ranges::copy(loads.row(row), disturbance.load.begin());
        const Rollout run = contend::roll_out(controller, starts[row], settings, disturbance, work, targets);
        std::ranges::copy(std::array{run.whole.reward, run.whole.discount, run.movement}, total + (row * 3));
        std::copy_n(run.end.begin(), size, end + (row * size));
    });
    const py::ssize_t count = std::ssize(targets.returns);
    return py::make_tuple(totals, ends, Doubles({count, size}, targets.states.data()),
                          Doubles(count, targets.returns.data()));
}

}  // namespace

void bind_controller(py::module_& module) {
    py::class_<Law>(module, "Law")
        .def(py::init([](py::handle anchor, py::handle gains, py::handle update, py::handle initial,
                         py::handle region) {
                 return Law{.anchor = flat(anchor),
                            .gains = flat(gains),
                            .update = flat(update),
                            .initial = flat(initial),
                            .region = flat(region)};
             }),
             "anchor"_a, "gains"_a, "update"_a, "initial"_a, "region"_a);
    py::class_<Lookahead>(module, "Lookahead")
        .def(py::init([](const Function& values, int repeat, int points, int passes) {
                 return Lookahead{
                     .values = values, .repeat = repeat, .effort = {.points = points, .passes = passes}};
             }),
             "values"_a, "repeat"_a, "points"_a, "passes"_a);
    py::class_<Controller>(module, "Controller")
        .def(py::init<std::shared_ptr<Simulator>, std::optional<Law>, std::optional<Lookahead>,
                      std::optional<Function>, int>(),
             py::arg("simulator").none(false), "law"_a, "lookahead"_a, "policy"_a, "foresight"_a)
        .def_property_readonly("history_size", history_size)
        .def("start", start)
        .def("states", states)
        .def("act", act)
        .def("guard", guard)
        .def("remember", remember)
        .def("q_values", q_values)
        .def("search", search)
        .def("roll_out", roll_out, "starts"_a, "loads"_a, "decisions"_a, "repeat"_a, "noise"_a,
             "randomness"_a, "trace"_a, "seed"_a);
}

}  // namespace contend::bindings
