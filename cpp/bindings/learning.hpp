// A batch's way through a pool: it stays in C++ until the pool has something to tell `lifecycle`.
#pragma once

#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "bindings/arrays.hpp"
#include "pool/pool.hpp"

namespace contend::bindings {

// `x(row)` is what the pool reads of a row. `note(row, work)` follows its learning, perhaps without the GIL,
// and returns whether to call the lifecycle's `tend` after the row's other events.
template <class Inputs, class Note>
void learn_rows(Pool& pool, Inputs x, const Table& y, bool real, py::handle lifecycle, Note note) {
    Workspace& work = scratch();
    bool in_range = true;
    bool needs_tending = false;
    std::optional<Surprise> surprise;
    const auto learn = [&](py::ssize_t row) {
        surprise = pool.learn(x(row), y[row], real, work);
        needs_tending = note(row, work);
    };
    const auto review_due = [&] { return pool.rows_seen() >= pool.schedule.review; };
    const auto step = [&](py::ssize_t row) {
        in_range = pool.in_range(x(row), y[row]);
        if (in_range) learn(row);
        return !in_range || surprise || needs_tending || pool.has_drifted() || review_due();
    };
    for_rows(y.rows(), step, [&](py::ssize_t row) {
        if (!in_range) {
            const double* inputs = x(row);
            std::vector<double> sample(inputs, inputs + pool.inputs());
            sample.insert(sample.end(), y[row], y[row + 1]);
            call_python(lifecycle.attr("extend"), sample);
            learn(row);
        }
        if (surprise) call_python(lifecycle.attr("refine"), surprise->winner, surprise->closest);
        if (pool.has_drifted()) call_python(lifecycle.attr("adapt"));
        if (review_due()) call_python(lifecycle.attr("review"));
        if (needs_tending) call_python(lifecycle.attr("tend"));
    });
}

}  // namespace contend::bindings
