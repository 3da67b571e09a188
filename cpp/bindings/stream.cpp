#include "regression/stream.hpp"

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/learning.hpp"
#include "bindings/shared_pool.hpp"
#include "bindings/states.hpp"

namespace contend::bindings {

namespace {

// A turn at the pool is a turn at its stream too.
struct SharedStream {
    SharedPool& pool;
    Stream stream;

    SharedStream(SharedPool& shared, Lens lens) : pool(shared), stream(*shared.read(), std::move(lens)) {}
};

Doubles view(const Lens& lens, py::handle source) {
    const Table x(source, "X", lens.inputs());
    const py::ssize_t width = std::ssize(lens.columns());
    Doubles seen = x.results({width});
    Lens::Room room;
    for (py::ssize_t row = 0; row < x.rows(); ++row)
        std::copy_n(lens.view(x[row], room), width, seen.mutable_data() + (row * width));
    return seen;
}

template <bool single>
void learn(SharedStream& shared, py::handle x_source, py::handle y_source, py::handle lifecycle) {
    const auto pool = shared.pool.write();
    Stream& stream = shared.stream;
    const Table x(x_source, single ? "x" : "X", stream.inputs());
    if (single) x.require_single();
    const Table y(y_source, "y", pool->outputs());
    y.require_rows(x);
    Lens::Room room;
    learn_rows(
        *pool, [&](py::ssize_t row) { return stream.lens().view(x[row], room); }, y, true, lifecycle,
        [&](py::ssize_t row, const Workspace& work) {
            stream.note(*pool, x[row], y[row], work);
            return stream.history().seen() >= stream.next_tending;
        });
}

// The means, and the deviations or None.
py::tuple predict(SharedStream& shared, py::handle source, bool with_deviations) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs());
    const py::ssize_t outputs = pool->outputs();
    Doubles means = x.results({outputs});
    std::optional<Doubles> deviations;
    if (with_deviations) deviations = x.results({outputs});
    for_rows(x.rows(),
             [&, mean = means.mutable_data(), deviation = deviations ? deviations->mutable_data() : nullptr,
              &work = scratch()](py::ssize_t row) {
                 shared.stream.predict(*pool, x[row], work, mean + (row * outputs),
                                       with_deviations ? deviation + (row * outputs) : nullptr);
             });
    return py::make_tuple(means, deviations);
}

py::object predict_one(SharedStream& shared, py::handle source) {
    const auto pool = shared.pool.read();
    const Table x(source, "x", shared.stream.inputs());
    x.require_single();
    std::array<double, max_outputs> means;
    shared.stream.predict(*pool, x[0], scratch(), means.data(), nullptr);
    if (pool->outputs() == 1) return py::float_(means[0]);
    return Doubles(pool->outputs(), means.data());
}

Doubles support(SharedStream& shared, py::handle source) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs());
    Doubles counts = x.results();
    for_rows(x.rows(), [&, count = counts.mutable_data(), &work = scratch()](py::ssize_t row) {
        count[row] = shared.stream.support(*pool, x[row], work);
    });
    return counts;
}

Doubles gradient(SharedStream& shared, py::handle source) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs());
    const py::ssize_t size = py::ssize_t{pool->outputs()} * shared.stream.inputs();
    Doubles slopes = x.results({pool->outputs(), shared.stream.inputs()});
    for_rows(x.rows(), [&, slope = slopes.mutable_data(), &work = scratch()](py::ssize_t row) {
        shared.stream.gradient(*pool, x[row], work, slope + (row * size));
    });
    return slopes;
}

Doubles recollect(SharedStream& shared, std::int64_t earlier, std::int64_t latest) {
    const auto pool = shared.pool.read();
    const std::vector<double> rows = shared.stream.history().recollect(earlier, latest);
    const py::ssize_t width = shared.stream.inputs() + pool->outputs();
    return Doubles({std::ssize(rows) / width, width}, rows.data());
}

// For each output, the half-widths that hold the tracked shares of errors, in reported deviations.
Doubles widths(SharedStream& shared) {
    const auto pool = shared.pool.read();
    Doubles widths({pool->outputs(), Calibration::size});
    double* width = widths.mutable_data();
    for (const Calibration& calibration : shared.stream.calibrations()) {
        for (const double raw : calibration.widths)
            *width++ = raw / calibration.widths[Calibration::main] * Calibration::normal[Calibration::main];
    }
    return widths;
}

void adopt(SharedStream& shared, SharedStream& other) {
    const auto pool = shared.pool.write();
    Pool learned = *other.pool.read();
    shared.stream.adopt(other.stream);
    *pool = std::move(learned);
}

constexpr auto fields = [](auto& state, auto visit) {
    visit("levels", state.levels);
    visit("calibration", state.calibration);
    visit("history", state.history);
    visit("range", state.range);
    visit("counters", state.counters);
};

}  // namespace

void bind_stream(py::module_& module) {
    module.attr("COVERAGES") = Calibration::coverages;
    module.attr("LATEST_ROWS") = History::latest_rows;
    module.attr("EARLIER_ROWS") = History::earlier_rows;
    py::class_<Lens>(module, "Lens")
        .def(py::init<std::vector<int>, std::vector<Lens::Warp>>())
        .def("view", view)
        .def_property_readonly("columns", &Lens::columns)
        .def_property_readonly("warps", &Lens::warps);
    py::class_<SharedStream>(module, "Stream")
        .def(py::init<SharedPool&, Lens>(), py::keep_alive<1, 2>())
        .def("learn", learn<false>)
        .def("learn_one", learn<true>)
        .def("predict", predict)
        .def("predict_one", predict_one)
        .def("support", support)
        .def("gradient", gradient)
        .def("recollect", recollect)
        .def("widths", widths)
        .def("adopt", adopt)
        .def_property_readonly("lens", [](SharedStream& shared) { return shared.stream.lens(); })
        .def_property_readonly("rows_seen",
                               [](SharedStream& shared) {
                                   const auto turn = shared.pool.read();
                                   return shared.stream.history().seen();
                               })
        .def("schedule_tending",
             [](SharedStream& shared, std::int64_t at) {
                 const auto turn = shared.pool.write();
                 shared.stream.next_tending = at;
             })
        .def("exclusively",
             [](SharedStream& shared, const py::function& work) {
                 const auto turn = shared.pool.write();
                 return call_python(work);
             })
        .def("state",
             [](SharedStream& shared) {
                 const auto turn = shared.pool.read();
                 return to_arrays(shared.stream.state(), fields);
             })
        .def("restore", [](SharedStream& shared, const py::dict& arrays) {
            const auto state = from_arrays<StreamState>(arrays, fields);
            const auto turn = shared.pool.write();
            shared.stream.restore(state);
        });
}

}  // namespace contend::bindings
