// Arrays on their way in and out, and the loop that works through a batch without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <chrono>
#include <span>
#include <utility>
#include <vector>

#include "bindings/gil.hpp"
#include "pool/workspace.hpp"

namespace contend::bindings {

namespace py = pybind11;

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

// Rows of finite numbers: a matrix with `width` columns, or one row as a vector. A gap is a NaN.
class Table {
  public:
    Table(py::handle source, const char* name, py::ssize_t width, bool may_have_gaps = false);

    [[nodiscard]] py::ssize_t rows() const { return rows_; }
    [[nodiscard]] const double* operator[](py::ssize_t row) const {
        return (data_ != nullptr ? data_ : numbers_.data()) + (row * width_);
    }
    [[nodiscard]] std::span<const double> row(py::ssize_t row) const {
        return {(*this)[row], (*this)[row + 1]};
    }
    void require_rows(const Table& other) const;
    void require_single() const;

    // One result for each row, of this shape. A single row's has no leading axis.
    [[nodiscard]] Doubles results(std::vector<py::ssize_t> shape = {}) const;

  private:
    bool copy_numbers(py::handle source);
    void hold_array(py::handle source);

    const char* name_;
    py::ssize_t width_;
    py::ssize_t rows_ = 1;
    bool is_matrix_ = false;
    py::object array_;
    const double* data_ = nullptr;
    std::array<double, max_inputs> numbers_;  // in place of an array
};

// The arguments of `q_values`: a matrix of actions, and states that have the remaining inputs.
std::pair<Table, Table> states_and_actions(py::handle states, const Doubles& actions, int inputs);

// Any array's numbers, in row-major order.
template <class Value = double>
std::vector<Value> flat(py::handle source) {
    const py::array_t<Value, py::array::c_style | py::array::forcecast> array(
        py::reinterpret_borrow<py::object>(source));
    return {array.data(), array.data() + array.size()};
}

// This thread's scratch space.
template <class Scratch = Workspace>
Scratch& scratch() {
    thread_local Scratch space;
    return space;
}

// Calls step(row) for every row. `step` runs without the GIL and must not touch Python; if it returns true,
// `resume(row)` follows with the GIL held. Ctrl-C is answered between rows.
template <class Step, class Resume>
void for_rows(py::ssize_t rows, Step step, Resume resume) {
    using Clock = std::chrono::steady_clock;
    if (rows == 1) {  // releasing the GIL would cost more than the row
        if (step(0)) resume(0);
        return;
    }
    for (py::ssize_t row = 0; row < rows;) {
        bool wants_python = false;
        {
            const WithoutGil released;
            const auto deadline = Clock::now() + std::chrono::milliseconds(50);
            do {
                wants_python = step(row++);
            } while (!wants_python && row < rows && (row % 16 != 0 || Clock::now() < deadline));
        }
        if (wants_python) resume(row - 1);
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
}

template <class Step>
void for_rows(py::ssize_t rows, Step step) {
    for_rows(
        rows,
        [&](py::ssize_t row) {
            step(row);
            return false;
        },
        [](py::ssize_t) {});
}

}  // namespace contend::bindings
