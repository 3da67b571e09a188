#include "bindings/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "pool/frame.hpp"

namespace contend::bindings {

Table::Table(py::handle source, const char* name, py::ssize_t width)
    : array_(Doubles::check_(source) ? py::reinterpret_borrow<Doubles>(source)
                                     : Doubles(py::reinterpret_borrow<py::object>(source))),
      name_(name),
      data_(static_cast<const double*>(array_.data())),
      width_(width),
      rows_(array_.ndim() == 2 ? array_.shape(0) : 1) {
    const py::ssize_t axes = array_.ndim();
    if (axes > 2 || (axes == 0 ? 1 : array_.shape(axes - 1)) != width) {
        throw py::value_error(py::str("{} must have shape (rows, {}) or ({},), got {}")
                                  .format(name, width, width, array_.attr("shape")));
    }
    const double* end = data_ + (rows_ * width);
    const double* bad =
        std::find_if(data_, end, [](double value) { return !(std::abs(value) <= max_magnitude); });
    if (bad != end) {
        throw py::value_error(
            py::str("{} holds {} in row {}, column {}; values must be finite and within {}")
                .format(name, *bad, (bad - data_) / width, (bad - data_) % width, max_magnitude));
    }
}

void Table::require_rows(const Table& other) const {
    if (rows_ == other.rows_) return;
    throw py::value_error(
        py::str("{} has {} rows, but {} has {}").format(name_, rows_, other.name_, other.rows_));
}

Doubles Table::results(std::vector<py::ssize_t> shape) const {
    if (array_.ndim() == 2) shape.insert(shape.begin(), rows_);
    return Doubles(std::move(shape));
}

std::pair<Table, Table> states_and_actions(py::handle states, const Doubles& actions, int inputs) {
    require_size("the shape of actions", actions.ndim(), 2);
    require_between("the width of actions", actions.shape(1), 1, inputs - 1);
    return {Table(states, "states", inputs - actions.shape(1)), Table(actions, "actions", actions.shape(1))};
}

}  // namespace contend::bindings
