#include "regression/stream.hpp"

#include <pybind11/native_enum.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/learning.hpp"
#include "bindings/shared_pool.hpp"
#include "bindings/states.hpp"

namespace contend::bindings {

namespace {

using RampList = std::vector<std::tuple<int, int, double, double>>;

std::vector<Ramp> ramps_of(const RampList& list) {
    std::vector<Ramp> ramps;
    ramps.reserve(list.size());
    for (const auto& [term, input, start, end] : list)
        ramps.push_back({.term = term, .input = input, .start = start, .end = end});
    return ramps;
}

// A turn at the pool is a turn at its stream too.
struct SharedStream {
    SharedPool& pool;
    Stream stream;

    SharedStream(SharedPool& shared, Lens lens, const RampList& ramps)
        : pool(shared), stream(*shared.read(), std::move(lens), ramps_of(ramps)) {}
};

// Rows of `width` values, which each(row, result) writes.
template <class Each>
Doubles map_rows(const Table& x, py::ssize_t width, Each each) {
    Doubles results = x.results({width});
    for_rows(x.rows(),
             [&, data = results.mutable_data()](py::ssize_t row) { each(row, data + (row * width)); });
    return results;
}

Doubles encode(const Lens& lens, py::handle source) {
    const Table x(source, "X", lens.inputs());
    Lens::Room room;
    return map_rows(x, lens.inputs(), [&](py::ssize_t row, double* result) {
        std::copy_n(lens.encode(x[row], room), lens.inputs(), result);
    });
}

Doubles view(const Lens& lens, py::handle source) {
    const Table x(source, "X", lens.inputs());
    const py::ssize_t width = std::ssize(lens.columns());
    Lens::Room encoded;
    Lens::Room viewed;
    return map_rows(x, width, [&](py::ssize_t row, double* result) {
        std::copy_n(lens.view(lens.encode(x[row], encoded), viewed), width, result);
    });
}

// Only new rows can be suspect. Those that come again may be in their old order, or not.
enum class Origin : std::uint8_t { fresh, remembered, unordered };

struct StreamLearner {
    Pool& pool;
    Stream& stream;
    const Table& x;
    const Table& y;
    const double* weights;
    Origin origin;
    py::handle lifecycle;
    Workspace& work;
    Lesson& lesson;
    double weight = 1.0;
    std::optional<Suspicion> suspicion = std::nullopt;

    const double* see(py::ssize_t row) {
        suspicion.reset();
        weight = weights == nullptr ? 1.0 : weights[row];
        if (weight == 0.0) return nullptr;
        lesson.x = x[row];
        lesson.y = y[row];
        stream.prepare(pool, lesson, work);
        if (origin != Origin::fresh) return lesson.seen;
        weight = stream.relative(weight);
        suspicion = stream.suspect(lesson);
        if (!suspicion) return lesson.seen;
        stream.pass_over(pool, lesson);
        return nullptr;
    }

    std::optional<Surprise> learn(py::ssize_t /*row*/, bool was_reframed) {
        if (was_reframed) lesson.contest = pool.judge(lesson.seen, work);
        stream.note(lesson, weight, origin != Origin::unordered);
        return pool.learn(lesson.contest, lesson.seen, lesson.y, weight, work);
    }

    [[nodiscard]] bool has_event() const {
        return suspicion ||
               (weight > 0.0 && (stream.has_woken_input || stream.history().seen() >= stream.next_tending));
    }

    void report(py::ssize_t row) {
        if (suspicion) {
            std::vector<double> values(x[row], x[row + 1]);
            values.insert(values.end(), y[row], y[row + 1]);
            values.push_back(weight);
            call_python(lifecycle.attr("doubt"), values, suspicion->column, suspicion->offset);
        } else {
            call_python(lifecycle.attr("tend"), std::exchange(stream.has_woken_input, false));
        }
    }
};

void learn_table(SharedStream& shared, Pool& pool, const Table& x, py::handle y_source, const double* weights,
                 Origin origin, py::handle lifecycle) {
    const Table y(y_source, "y", pool.outputs());
    y.require_rows(x);
    Lesson lesson;
    learn_rows(pool, y, lifecycle,
               StreamLearner{.pool = pool,
                             .stream = shared.stream,
                             .x = x,
                             .y = y,
                             .weights = weights,
                             .origin = origin,
                             .lifecycle = lifecycle,
                             .work = scratch(),
                             .lesson = lesson});
}

void learn(SharedStream& shared, py::handle x_source, py::handle y_source,
           const std::optional<Doubles>& weights, Origin origin, py::handle lifecycle) {
    const auto pool = shared.pool.write();
    const Table x(x_source, "X", shared.stream.inputs(), true);
    if (weights) {
        require_size("sample_weight", weights->size(), x.rows());
        require_all_between("a sample's weight", std::span(weights->data(), x.rows()), 0, max_magnitude);
    }
    learn_table(shared, *pool, x, y_source, weights ? weights->data() : nullptr, origin, lifecycle);
}

void learn_one(SharedStream& shared, py::handle x_source, py::handle y_source, double weight,
               py::handle lifecycle) {
    const auto pool = shared.pool.write();
    const Table x(x_source, "x", shared.stream.inputs(), true);
    x.require_single();
    require_between("a sample's weight", weight, 0, max_magnitude);
    learn_table(shared, *pool, x, y_source, &weight, Origin::fresh, lifecycle);
}

// X with its gaps filled, as they would be to learn it.
Doubles filled(SharedStream& shared, py::handle x_source, py::handle y_source) {
    const auto pool = shared.pool.read();
    const Table x(x_source, "X", shared.stream.inputs(), true);
    const Table y(y_source, "y", pool->outputs());
    y.require_rows(x);
    Lesson lesson;
    return map_rows(x, shared.stream.inputs(), [&, &work = scratch()](py::ssize_t row, double* result) {
        std::ranges::copy(x.row(row), result);
        if (std::ranges::none_of(x.row(row), [](double value) { return std::isnan(value); })) return;
        lesson.x = x[row];
        lesson.y = y[row];
        shared.stream.prepare(*pool, lesson, work);
        std::copy_n(lesson.filled.begin(), shared.stream.inputs(), result);
    });
}

// Replaces the trend by one with these curved terms, fitted to encoded rows.
void fit_trend(SharedStream& shared, const RampList& ramps, py::handle x_source, py::handle y_source,
               const Doubles& weights) {
    const auto pool = shared.pool.write();
    const Table x(x_source, "X", shared.stream.inputs());
    const Table y(y_source, "y", pool->outputs());
    y.require_rows(x);
    require_size("the weights", weights.size(), x.rows());
    RunningTrend trend(shared.stream.inputs(), pool->outputs(), ramps_of(ramps));
    for_rows(x.rows(),
             [&, weight = weights.data()](py::ssize_t row) { trend.add(x[row], y[row], weight[row]); });
    trend.solve();
    shared.stream.adopt(std::move(trend));
}

RampList ramps(SharedStream& shared) {
    const auto turn = shared.pool.read();
    RampList list;
    for (const Ramp& ramp : shared.stream.trend().ramps())
        list.emplace_back(ramp.term, ramp.input, ramp.start, ramp.end);
    return list;
}

// Of each output, the mean absolute error over the latest rows.
Doubles latest_errors(SharedStream& shared) {
    const auto pool = shared.pool.read();
    Doubles errors(pool->outputs());
    for (int j = 0; j < pool->outputs(); ++j) errors.mutable_at(j) = shared.stream.health(j).latest;
    return errors;
}

// The means, and the deviations or None.
py::tuple predict(SharedStream& shared, py::handle source, bool with_deviations) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs(), true);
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
    const Table x(source, "x", shared.stream.inputs(), true);
    x.require_single();
    std::array<double, max_outputs> means;
    shared.stream.predict(*pool, x[0], scratch(), means.data(), nullptr);
    if (pool->outputs() == 1) return py::float_(means[0]);
    return Doubles(pool->outputs(), means.data());
}

Doubles support(SharedStream& shared, py::handle source) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs(), true);
    Doubles counts = x.results();
    for_rows(x.rows(), [&, count = counts.mutable_data(), &work = scratch()](py::ssize_t row) {
        count[row] = shared.stream.support(*pool, x[row], work);
    });
    return counts;
}

Doubles gradient(SharedStream& shared, py::handle source) {
    const auto pool = shared.pool.read();
    const Table x(source, "X", shared.stream.inputs(), true);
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
    const py::ssize_t width = shared.stream.inputs() + pool->outputs() + 1;
    return Doubles({std::ssize(rows) / width, width}, rows.data());
}

// For each output, the half-widths that hold the tracked shares of errors, in reported deviations.
Doubles widths(SharedStream& shared) {
    const auto pool = shared.pool.read();
    Doubles widths({pool->outputs(), Calibration::size});
    double* width = widths.mutable_data();
    for (int j = 0; j < pool->outputs(); ++j) {
        const Calibration& calibration = shared.stream.calibration(j);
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

void forget_all_but(SharedStream& shared, const Doubles& rows) {
    const auto turn = shared.pool.write();
    shared.stream.forget_all_but({rows.data(), rows.data() + rows.size()});
}

constexpr auto fields = [](auto& state, auto visit) {
    visit("levels", state.levels);
    visit("calibration", state.calibration);
    visit("stacking", state.stacking);
    visit("persistence", state.persistence);
    visit("health", state.health);
    visit("tails", state.tails);
    visit("trend_moments", state.trend_moments);
    visit("trend_fit", state.trend_fit);
    visit("gaps", state.gaps);
    visit("motion", state.motion);
    visit("weights", state.weights);
    visit("history", state.history);
    visit("range", state.range);
    visit("counters", state.counters);
};

}  // namespace

void bind_stream(py::module_& module) {
    module.attr("COVERAGES") = Calibration::coverages;
    module.attr("UNGUARDED_ROWS") = Stream::unguarded_rows;
    module.attr("MAX_CURVED_TERMS") = max_curved_terms;
    module.def("check_inputs", [](py::handle source, py::ssize_t width) { Table(source, "X", width, true); });
    module.attr("LATEST_ROWS") = History::latest_rows;
    module.attr("EARLIER_ROWS") = History::earlier_rows;
    py::class_<Lens>(module, "Lens")
        .def(py::init<std::vector<int>, std::vector<Lens::Warp>, std::vector<Lens::Effects>>())
        .def("encode", encode)
        .def("view", view)
        .def_property_readonly("columns", &Lens::columns)
        .def_property_readonly("warps", &Lens::warps)
        .def_property_readonly("effects", &Lens::effects);
    py::native_enum<Origin>(module, "Origin", "enum.Enum")
        .value("FRESH", Origin::fresh)
        .value("REMEMBERED", Origin::remembered)
        .value("UNORDERED", Origin::unordered)
        .finalize();
    py::class_<SharedStream>(module, "Stream")
        .def(py::init<SharedPool&, Lens, const RampList&>(), py::keep_alive<1, 2>())
        .def("learn", learn)
        .def("learn_one", learn_one)
        .def("forget_all_but", forget_all_but)
        .def("filled", filled)
        .def("fit_trend", fit_trend)
        .def("fade",
             [](SharedStream& shared, double kept) {
                 const auto turn = shared.pool.write();
                 shared.stream.fade(kept);
             })
        .def("accept_errors",
             [](SharedStream& shared) {
                 const auto turn = shared.pool.write();
                 shared.stream.accept_errors();
             })
        .def("reopen_stacking",
             [](SharedStream& shared) {
                 const auto turn = shared.pool.write();
                 shared.stream.reopen_stacking();
             })
        .def_property_readonly("ramps", ramps)
        .def("latest_errors", latest_errors)
        .def_property_readonly("is_poor",
                               [](SharedStream& shared) {
                                   const auto turn = shared.pool.read();
                                   return shared.stream.is_poor();
                               })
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
