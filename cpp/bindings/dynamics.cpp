#include "model/dynamics.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/intervals.hpp"

namespace contend::bindings {

namespace {

using namespace py::literals;

Encoder create_encoder(const Actions& actions, int features, py::handle lines, py::handle circle_source,
                       py::handle centre_source, py::handle radius_source, int past_actions,
                       int past_changes) {
    const auto columns = flat<int>(circle_source);
    const auto centres = flat(centre_source);
    const auto radii = flat(radius_source);
    require_all_between("a circle's centre", centres, -max_magnitude, max_magnitude);
    require_all_between("a circle's radius", radii, 1e-120, max_magnitude);
    std::vector<Circle> circles;
    for (std::size_t i = 0; i + 1 < columns.size(); i += 2) {
        circles.push_back({.x = columns[i],
                           .y = columns[i + 1],
                           .centre = {centres.at(i), centres.at(i + 1)},
                           .aspect = radii.at(i + 1) / radii.at(i)});
    }
    return {actions, features, flat<int>(lines), std::move(circles), past_actions, past_changes};
}

// Applies work(one, other, result) to the rows of two tables. A single row of the first serves all of the
// second.
template <class Work>
Doubles pairwise(const Table& ones, const Table& others, py::ssize_t width, Work work) {
    if (ones.rows() != 1) others.require_rows(ones);
    Doubles results = others.results({width});
    for_rows(others.rows(), [&, result = results.mutable_data()](py::ssize_t row) {
        work(ones[ones.rows() == 1 ? 0 : row], others[row], result + (row * width));
    });
    return results;
}

Doubles changes(const Encoder& encoder, py::handle before, py::handle after) {
    return pairwise({before, "features", encoder.features()}, {after, "features", encoder.features()},
                    encoder.coordinates(), [&](const double* from, const double* to, double* result) {
                        encoder.change(from, to, result);
                    });
}

Doubles tangents(const Encoder& encoder, py::handle before, py::handle after) {
    return pairwise({before, "states", encoder.state_size()}, {after, "states", encoder.state_size()},
                    encoder.tangent_size(), [&](const double* from, const double* to, double* result) {
                        encoder.tangent(from, to, result);
                    });
}

Doubles displaced(const Encoder& encoder, py::handle states, py::handle tangents) {
    return pairwise({states, "states", encoder.state_size()}, {tangents, "tangents", encoder.tangent_size()},
                    encoder.state_size(), [&](const double* state, const double* tangent, double* result) {
                        std::copy_n(state, encoder.state_size(), result);
                        encoder.displace(tangent, result);
                    });
}

// Each start is followed through the next `steps` rows of actions.
Doubles simulate(const Dynamics& dynamics, py::handle start_source, py::handle action_source,
                 py::ssize_t steps) {
    const py::ssize_t size = dynamics.encoder().state_size();
    const Table starts(start_source, "starts", size);
    const Table actions(action_source, "actions", dynamics.encoder().actions().size());
    require_size("actions", actions.rows(), starts.rows() * steps);
    Doubles states = starts.results({steps, size});
    for_rows(actions.rows(), [&, first = states.mutable_data(), &work = scratch()](py::ssize_t row) {
        double* state = first + (row * size);
        Step step;
        std::copy_n(row % steps == 0 ? starts[row / steps] : state - size, size, state);
        dynamics.step(state, actions[row], step, work);
    });
    return states;
}

}  // namespace

void bind_dynamics(py::module_& module) {
    py::class_<Encoder>(module, "Encoder")
        .def(py::init(&create_encoder), "actions"_a, "features"_a, "lines"_a, "circles"_a, "centres"_a,
             "radii"_a, "past_actions"_a, "past_changes"_a)
        .def("changes", changes)
        .def("tangents", tangents)
        .def("displaced", displaced);
    py::class_<Dynamics>(module, "Dynamics")
        .def(py::init([](const Encoder& encoder, const Function& change, py::handle saturation,
                         py::handle data_range) {
                 return Dynamics(encoder, change, intervals(saturation), intervals(data_range));
             }),
             "encoder"_a, "change"_a, "saturation"_a, "data_range"_a)
        .def("simulate", simulate);
}

}  // namespace contend::bindings
