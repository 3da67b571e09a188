#pragma once

#include <pybind11/pybind11.h>

namespace contend::bindings {

void bind_index(pybind11::module_& module);
void bind_pool(pybind11::module_& module);
void bind_baselines(pybind11::module_& module);
void bind_stream(pybind11::module_& module);
void bind_actions(pybind11::module_& module);
void bind_function(pybind11::module_& module);
void bind_dynamics(pybind11::module_& module);
void bind_forecaster(pybind11::module_& module);
void bind_simulator(pybind11::module_& module);
void bind_controller(pybind11::module_& module);

}  // namespace contend::bindings
