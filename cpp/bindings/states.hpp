// A struct of flat vectors as a dict of arrays, and back. `for_fields(state, visit)` names its fields.
#pragma once

#include <vector>

#include "bindings/arrays.hpp"

namespace contend::bindings {

template <class State, class Fields>
py::dict to_arrays(const State& state, Fields for_fields) {
    py::dict arrays;
    for_fields(state, [&](const char* name, const auto& field) {
        arrays[name] = py::array(std::ssize(field), field.data());
    });
    return arrays;
}

template <class State, class Fields>
State from_arrays(const py::dict& arrays, Fields for_fields) {
    State state;
    for_fields(state, [&]<class Value>(const char* name, std::vector<Value>& field) {
        field = flat<Value>(arrays[name]);
    });
    return state;
}

}  // namespace contend::bindings
