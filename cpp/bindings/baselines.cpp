// The baselines keep the GIL, which is all the locking that they need.
#include <pybind11/stl.h>

#include "baselines/mixture.hpp"
#include "baselines/partition.hpp"
#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"

namespace contend::bindings {

namespace {

using Numbers = std::vector<double>;

template <class Step>
void for_rows_with_gil(py::ssize_t rows, Step step) {
    for (py::ssize_t row = 0; row < rows; ++row) {
        step(row);
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
}

// Calls grow(sample, event) whenever the model has something to report.
template <class Model>
void learn(Model& model, py::handle x_source, py::handle y_source, py::handle grow) {
    const Table x(x_source, "x", model.inputs());
    const Table y(y_source, "y", 1);
    y.require_rows(x);
    for_rows_with_gil(x.rows(), [&](py::ssize_t row) {
        if (const auto event = model.learn(x[row], *y[row], scratch())) {
            Numbers sample(x[row], x[row + 1]);
            sample.push_back(*y[row]);
            call_python(grow, sample, *event);
        }
    });
}

template <class Model>
py::tuple predict(const Model& model, py::handle source) {
    const Table x(source, "x", model.inputs());
    Doubles means = x.results({1});
    Doubles variances = x.results({1});
    for_rows_with_gil(
        x.rows(), [&, mean = means.mutable_data(), variance = variances.mutable_data(), &work = scratch()](
                      py::ssize_t row) { model.predict(x[row], work, mean + row, variance + row); });
    return py::make_tuple(means, variances);
}

template <class Model>
py::tuple q_values(const Model& model, py::handle state_source, const Doubles& action_source) {
    const auto tables = states_and_actions(state_source, action_source, model.inputs());
    const Table& states = tables.first;
    const Table& actions = tables.second;
    Doubles means = states.results({actions.rows(), 1});
    Doubles variances = states.results({actions.rows(), 1});
    double* mean = means.mutable_data();
    double* variance = variances.mutable_data();
    std::array<double, max_inputs> x{};
    Workspace& work = scratch();
    for_rows_with_gil(states.rows(), [&](py::ssize_t row) {
        double* action = std::ranges::copy(states.row(row), x.data()).out;
        for (py::ssize_t a = 0; a < actions.rows(); ++a) {
            std::ranges::copy(actions.row(a), action);
            model.predict(x.data(), work, mean++, variance++);
        }
    });
    return py::make_tuple(means, variances);
}

template <class Model>
std::vector<int> winners(const Model& model, py::handle source) {
    const Table x(source, "x", model.inputs());
    std::vector<int> ids;
    for_rows_with_gil(x.rows(), [&](py::ssize_t row) { ids.push_back(model.winner(x[row])); });
    return ids;
}

template <class Model>
py::class_<Model> bind(py::module_& module, const char* name) {
    return py::class_<Model>(module, name)
        .def("__len__", &Model::size)
        .def("learn", learn<Model>)
        .def("predict", predict<Model>)
        .def("q_values", q_values<Model>)
        .def("winners", winners<Model>)
        .def("state",
             [](const Model& model) {
                 const Numbers state = model.state();
                 return py::array(std::ssize(state), state.data());
             })
        .def("restore", [](Model& model, py::handle state) { model.restore(flat(state)); });
}

}  // namespace

void bind_baselines(py::module_& module) {
    module.attr("MAX_GAUSSIANS") = max_gaussians;
    bind<Mixture>(module, "Mixture")
        .def(py::init([](Numbers low, Numbers high, float forgetting, float memory, float floor,
                         double max_error, double min_density) {
            return Mixture({std::move(low), std::move(high)}, {.forgetting = forgetting,
                                                               .memory = memory,
                                                               .floor = floor,
                                                               .max_error = max_error,
                                                               .min_density = min_density});
        }))
        .def("add", [](Mixture& mixture, const Numbers& centre, const Numbers& deviations, float weight) {
            mixture.add(centre, deviations, weight);
        });
    bind<Partition>(module, "Partition")
        .def(py::init([](Numbers low, Numbers high, double forgetting, double memory, double maturity,
                         double max_variance, double mean, double variance) {
            return Partition({std::move(low), std::move(high)},
                             {.forgetting = forgetting,
                              .memory = memory,
                              .maturity = maturity,
                              .max_variance = max_variance},
                             mean, variance);
        }))
        .def("split", &Partition::split);
}

}  // namespace contend::bindings
