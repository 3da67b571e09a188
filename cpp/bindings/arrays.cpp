#include "bindings/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "pool/frame.hpp"

namespace contend::bindings {

Table::Table(py::handle source, const char* name, py::ssize_t width, bool may_have_gaps)
    : name_(name), width_(width) {
    if (!copy_numbers(source)) hold_array(source);
    const double* first = (*this)[0];
    const double* end = (*this)[rows_];
    const double* bad = std::find_if(first, end, [&](double value) {
        return !(std::abs(value) <= max_magnitude) && !(may_have_gaps && std::isnan(value));
    });
    if (bad != end) {
        throw py::value_error(
            py::str("{} holds {} in row {}, column {}; values must lie within {}, with no {}inf")
                .format(name, *bad, (bad - first) / width, (bad - first) % width, max_magnitude,
                        may_have_gaps ? "" : "NaN or "));
    }
}

// Making an array of a few floats would cost more than learning them.
bool Table::copy_numbers(py::handle source) {
    PyObject* object = source.ptr();
    const bool is_sequence = PyList_CheckExact(object) || PyTuple_CheckExact(object);
    const py::ssize_t size = is_sequence ? PySequence_Fast_GET_SIZE(object) : 1;
    if (size != width_ || size > std::ssize(numbers_)) return false;
    PyObject* const* items = is_sequence ? PySequence_Fast_ITEMS(object) : &object;
    for (py::ssize_t i = 0; i < size; ++i) {
        if (PyFloat_Check(items[i]) == 0) return false;
        numbers_[i] = PyFloat_AS_DOUBLE(items[i]);
    }
    return true;
}

void Table::hold_array(py::handle source) {
    Doubles array = Doubles::check_(source) ? py::reinterpret_borrow<Doubles>(source)
                                            : Doubles(py::reinterpret_borrow<py::object>(source));
    const py::ssize_t axes = array.ndim();
    if (axes > 2 || (axes == 0 ? 1 : array.shape(axes - 1)) != width_) {
        throw py::value_error(py::str("{} must have shape (rows, {}) or ({},), got {}")
                                  .format(name_, width_, width_, array.attr("shape")));
    }
    is_matrix_ = axes == 2;
    rows_ = is_matrix_ ? array.shape(0) : 1;
    data_ = array.data();
    array_ = std::move(array);
}

void Table::require_single() const {
    if (rows_ != 1) throw py::value_error(py::str("{} must be one row, got {}").format(name_, rows_));
}

void Table::require_rows(const Table& other) const {
    if (rows_ == other.rows_) return;
    throw py::value_error(
        py::str("{} has {} rows, but {} has {}").format(name_, rows_, other.name_, other.rows_));
}

Doubles Table::results(std::vector<py::ssize_t> shape) const {
    if (is_matrix_) shape.insert(shape.begin(), rows_);
    return Doubles(std::move(shape));
}

std::pair<Table, Table> states_and_actions(py::handle states, const Doubles& actions, int inputs) {
    require_size("the shape of actions", actions.ndim(), 2);
    require_between("the width of actions", actions.shape(1), 1, inputs - 1);
    return {Table(states, "states", inputs - actions.shape(1)), Table(actions, "actions", actions.shape(1))};
}

}  // namespace contend::bindings
