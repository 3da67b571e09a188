#pragma once

#include <vector>

#include "bindings/arrays.hpp"
#include "model/dynamics.hpp"

namespace contend::bindings {

// From any array of low and high ends in turn.
inline std::vector<Interval> intervals(py::handle source, double largest = max_magnitude) {
    const std::vector<double> ends = flat(source);
    require_all_between("an interval's end", ends, -largest, largest);
    std::vector<Interval> pairs;
    for (std::size_t i = 0; i + 1 < ends.size(); i += 2) {
        require_between("an interval's low end", ends[i], -infinity, ends[i + 1]);
        pairs.push_back({.low = ends[i], .high = ends[i + 1]});
    }
    return pairs;
}

}  // namespace contend::bindings
