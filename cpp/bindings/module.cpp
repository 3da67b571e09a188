#include <pthread.h>
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/shared_pool.hpp"
#include "kernels/dispatch.hpp"
#include "pool/pool.hpp"

PYBIND11_MODULE(_core, module) {
    using namespace contend;
    pthread_atfork(nullptr, nullptr, bindings::SharedPool::note_fork);
    module.attr("MAX_INPUTS") = max_inputs;
    module.attr("MAX_MAGNITUDE") = max_magnitude;
    module.def("check_rows", [](pybind11::handle rows, const char* name, pybind11::ssize_t width) {
        const bindings::Table table(rows, name, width);
    });
    module.def("instruction_set", [] { return chosen_kernels().name; });
    module.def("instruction_sets", [] {
        std::vector<std::string> names;
        for (const Kernels* kernels : supported_kernels()) names.emplace_back(kernels->name);
        return names;
    });
    bindings::bind_index(module);
    bindings::bind_pool(module);
    bindings::bind_baselines(module);
    bindings::bind_stream(module);
    bindings::bind_actions(module);
    bindings::bind_function(module);
    bindings::bind_dynamics(module);
    bindings::bind_forecaster(module);
    bindings::bind_simulator(module);
    bindings::bind_controller(module);
}
