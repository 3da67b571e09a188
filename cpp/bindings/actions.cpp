#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "model/actions.hpp"

namespace contend::bindings {

namespace {

Actions create_actions(const std::vector<std::tuple<int, double, double, double>>& rows) {
    std::vector<Factor> factors;
    factors.reserve(rows.size());
    for (const auto& [categories, low, high, max_change] : rows) {
        factors.push_back({.categories = categories, .low = low, .high = high, .max_change = max_change});
    }
    return Actions(std::move(factors));
}

Doubles encode(const Actions& actions, py::handle source) {
    const Table table(source, "actions", actions.size());
    Doubles codes = table.results({actions.code_size()});
    for_rows(table.rows(), [&, code = codes.mutable_data()](py::ssize_t row) {
        actions.encode(table[row], code + (row * actions.code_size()));
    });
    return codes;
}

Doubles saturate(const Actions& actions, py::handle source, py::handle previous_source) {
    const Table table(source, "actions", actions.size());
    const Table previous(previous_source, "the previous actions", actions.size());
    previous.require_rows(table);
    Doubles results = table.results({actions.size()});
    for_rows(table.rows(), [&, result = results.mutable_data()](py::ssize_t row) {
        Vector code;
        actions.encode(previous[row], code.data());
        double* action = result + (row * actions.size());
        std::ranges::copy(table.row(row), action);
        actions.saturate(code.data(), action);
    });
    return results;
}

Doubles draw(const Actions& actions, py::ssize_t count, std::uint64_t seed) {
    Doubles results({count, static_cast<py::ssize_t>(actions.size())});
    Random random{seed};
    for (py::ssize_t row = 0; row < count; ++row) actions.draw(random, results.mutable_data(row));
    return results;
}

}  // namespace

void bind_actions(py::module_& module) {
    py::class_<Actions>(module, "Actions")
        .def(py::init(&create_actions))
        .def_property_readonly("code_size", &Actions::code_size)
        .def("encode", encode)
        .def("saturate", saturate)
        .def("draw", draw);
}

}  // namespace contend::bindings
