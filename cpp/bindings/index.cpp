#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "index/box_index.hpp"
#include "pool/checks.hpp"

namespace contend::bindings {

void bind_index(py::module_& module) {
    using Numbers = std::vector<double>;
    py::class_<BoxIndex>(module, "BoxIndex")
        .def(py::init<std::uint8_t>())
        .def("insert", [](BoxIndex& index, Numbers low,
                          Numbers high) { index.insert({.low = std::move(low), .high = std::move(high)}); })
        .def("replace",
             [](BoxIndex& index, BoxIndex::Id id, Numbers low, Numbers high) {
                 index.replace(id, {.low = std::move(low), .high = std::move(high)});
             })
        .def("remove", &BoxIndex::remove)
        .def("query", [](const BoxIndex& index, const Numbers& state, const Numbers& action) {
            require_size("state and action", state.size() + action.size(), index.dimensions());
            BoxIndex::Selection selection;
            index.select(state, selection);
            std::vector<BoxIndex::Id> ids(index.size());
            ids.resize(index.list(selection, action, ids.data()));
            return ids;
        });
}

}  // namespace contend::bindings
