// A batch's way through a pool: it stays in C++ until the pool has something to tell `lifecycle`.
#pragma once

#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "bindings/arrays.hpp"
#include "pool/pool.hpp"

namespace contend::bindings {

// `learner.see(row)` gives what the pool reads of a row, or null if it is not to be learned, and
// `learner.learn(row, was_reframed)` has the pool learn it; both perhaps without the GIL. If then
// `learner.has_event()`, `learner.report(row)` follows the pool's own events.
template <class Learner>
void learn_rows(Pool& pool, const Table& y, py::handle lifecycle, Learner learner) {
    const double* x = nullptr;
    bool in_range = true;
    std::optional<Surprise> surprise;
    const auto review_due = [&] { return pool.rows_seen() >= pool.schedule.review; };
    const auto step = [&](py::ssize_t row) {
        x = learner.see(row);
        if (x == nullptr) return learner.has_event();
        in_range = pool.in_range(x, y[row]);
        if (in_range) surprise = learner.learn(row, false);
        return !in_range || surprise || learner.has_event() || pool.has_drifted() || review_due();
    };
    for_rows(y.rows(), step, [&](py::ssize_t row) {
        if (x == nullptr) return learner.report(row);
        if (!in_range) {
            std::vector<double> sample(x, x + pool.inputs());
            sample.insert(sample.end(), y[row], y[row + 1]);
            call_python(lifecycle.attr("extend"), sample);
            surprise = learner.learn(row, true);
        }
        if (surprise) call_python(lifecycle.attr("refine"), surprise->winner, surprise->closest);
        if (pool.has_drifted()) call_python(lifecycle.attr("adapt"));
        if (review_due()) call_python(lifecycle.attr("review"));
        if (learner.has_event()) learner.report(row);
    });
}

}  // namespace contend::bindings
