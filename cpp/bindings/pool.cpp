#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/learning.hpp"
#include "bindings/shared_pool.hpp"
#include "bindings/states.hpp"

namespace contend::bindings {

namespace {

using Numbers = std::vector<double>;

std::unique_ptr<SharedPool> create(int inputs, int outputs, py::handle source, std::vector<float> relevance,
                                   float relevance_first, float relevance_step, std::uint64_t seed) {
    const auto real = [&](const char* name) { return source.attr(name).cast<float>(); };
    // Only the lifecycle reads these three, but a wrong one must show now and not in the middle of a batch.
    require_between("max_competitors", source.attr("max_competitors").cast<int>(), 1, competitor_limit);
    require_between("cooldown", real("cooldown"), 0, 1);
    require_between("redundancy", real("redundancy"), 0, 1);
    PoolSettings settings{
        .gaussians = source.attr("gaussians").cast<int>(),
        .forgetting = {.rate = real("forgetting"),
                       .memory = real("memory"),
                       .max_memory = real("max_memory"),
                       .staleness = real("staleness"),
                       .max_miss = real("max_miss") * real("max_miss")},
        .volume = real("volume"),
        .initial_weight = real("initial_weight"),
        .initial_spread = real("initial_spread"),
        .input_floor = real("input_floor"),
        .broad_inputs = source.attr("broad_inputs").cast<int>(),
        .output_floor = real("output_floor"),
        .taper = real("taper"),
        .prior_weight = real("prior_weight"),
        .blend = source.attr("blend").cast<bool>(),
        .recall = source.attr("recall").cast<int>(),
        .inherit_slopes = source.attr("inherit_slopes").cast<bool>(),
        .birth_floor = real("birth_floor"),
        .birth_error = real("birth_error"),
        .birth_noise = real("birth_noise"),
        .drift = real("drift"),
        .maturity = source.attr("maturity").cast<std::int64_t>(),
        .seniority = source.attr("seniority").cast<std::int64_t>(),
        .relevance = std::move(relevance),
        .relevance_first = relevance_first,
        .relevance_step = relevance_step,
    };
    return std::make_unique<SharedPool>(Pool(inputs, outputs, std::move(settings), seed));
}

struct PlainLearner {
    Pool& pool;
    const Table& x;
    const Table& y;
    bool real;
    Workspace& work;

    [[nodiscard]] const double* see(py::ssize_t row) const { return x[row]; }
    std::optional<Surprise> learn(py::ssize_t row, bool /*was_reframed*/) {
        return pool.learn(x[row], y[row], real, work);
    }
    static bool has_event() { return false; }
    static void report(py::ssize_t /*row*/) {}
};

void learn(SharedPool& shared, py::handle x_source, py::handle y_source, bool real, py::handle lifecycle) {
    const auto pool = shared.write();
    const Table x(x_source, "x", pool->inputs());
    const Table y(y_source, "y", pool->outputs());
    y.require_rows(x);
    learn_rows(*pool, y, lifecycle,
               PlainLearner{.pool = *pool, .x = x, .y = y, .real = real, .work = scratch()});
}

py::tuple predict(SharedPool& shared, py::handle source) {
    const auto pool = shared.read();
    const Table x(source, "x", pool->inputs());
    const py::ssize_t outputs = pool->outputs();
    Doubles means = x.results({outputs});
    Doubles variances = x.results({outputs});
    for_rows(x.rows(), [&, mean = means.mutable_data(), variance = variances.mutable_data(),
                        &work = scratch()](py::ssize_t row) {
        pool->predict(x[row], work, mean + (row * outputs), variance + (row * outputs));
    });
    return py::make_tuple(means, variances);
}

py::tuple q_values(SharedPool& shared, py::handle state_source, const Doubles& action_source) {
    const auto pool = shared.read();
    const auto tables = states_and_actions(state_source, action_source, pool->inputs());
    const Table& states = tables.first;  // before Clang 16, a lambda cannot capture a structured binding
    const Table& actions = tables.second;
    const py::ssize_t outputs = pool->outputs();
    Doubles means = states.results({actions.rows(), outputs});
    Doubles variances = states.results({actions.rows(), outputs});
    for_rows(states.rows(), [&, mean = means.mutable_data(), variance = variances.mutable_data(),
                             &work = scratch()](py::ssize_t row) {
        const py::ssize_t at = row * actions.rows() * outputs;
        pool->predict_actions(states.row(row), actions[0], static_cast<int>(actions.rows()), work, mean + at,
                              variance + at);
    });
    return py::make_tuple(means, variances);
}

Doubles support(SharedPool& shared, py::handle source) {
    const auto pool = shared.read();
    const Table x(source, "x", pool->inputs());
    Doubles counts = x.results();
    for_rows(x.rows(), [&, count = counts.mutable_data(), &work = scratch()](py::ssize_t row) {
        count[row] = pool->support(x[row], work).best;
    });
    return counts;
}

std::vector<CompetitorId> winners(SharedPool& shared, py::handle source) {
    const auto pool = shared.read();
    const Table x(source, "x", pool->inputs());
    std::vector<CompetitorId> ids(x.rows());
    for_rows(x.rows(), [&, &work = scratch()](py::ssize_t row) { ids[row] = pool->winner(x[row], work); });
    return ids;
}

py::tuple opinions(SharedPool& shared, py::handle source, const std::vector<CompetitorId>& ids) {
    const auto pool = shared.read();
    const Table x(source, "x", pool->inputs());
    const py::ssize_t outputs = pool->outputs();
    Doubles means = x.results({std::ssize(ids), outputs});
    Doubles variances = x.results({std::ssize(ids), outputs});
    Doubles relevances = x.results({std::ssize(ids)});
    for_rows(x.rows(), [&, mean = means.mutable_data(), variance = variances.mutable_data(),
                        relevance = relevances.mutable_data(), &work = scratch()](py::ssize_t row) {
        py::ssize_t at = row * std::ssize(ids);
        for (const CompetitorId id : ids) {
            relevance[at] = pool->opinion(id, x[row], work, mean + (at * outputs), variance + (at * outputs));
            ++at;
        }
    });
    return py::make_tuple(means, variances, relevances);
}

constexpr auto fields = [](auto& state, auto visit) {
    visit("range", state.range);
    visit("boxes", state.boxes);
    visit("gaussians", state.gaussians);
    visit("floors", state.floors);
    visit("counts", state.counts);
    visit("usefulness", state.usefulness);
    visit("moments", state.moments);
    visit("recent", state.recent);
    visit("counters", state.counters);
};

template <auto field>
auto records(SharedPool& shared) {
    const auto pool = shared.read();
    py::array_t<std::remove_cvref_t<decltype(Pool::Record{}.*field)>> column(pool->size());
    std::ranges::transform(pool->records(), column.mutable_data(), field);
    return column;
}

Doubles recent(SharedPool& shared) {
    const auto pool = shared.read();
    const py::ssize_t width = pool->inputs() + pool->outputs() + 1;
    return Doubles({std::ssize(pool->recent()) / width, width}, pool->recent().data());
}

std::vector<CompetitorId> enclosing(SharedPool& shared, Numbers low, Numbers high) {
    const auto pool = shared.read();
    const Box inner{.low = std::move(low), .high = std::move(high)};
    std::vector<CompetitorId> ids;
    for (CompetitorId id = 0; id < pool->size(); ++id) {
        if (pool->boxes()[id].encloses(inner)) ids.push_back(id);
    }
    return ids;
}

}  // namespace

void bind_pool(py::module_& module) {
    py::class_<SharedPool>(module, "Pool")
        .def(py::init(&create))
        .def("learn", learn)
        .def("predict", predict)
        .def("q_values", q_values)
        .def("support", support)
        .def("winners", winners)
        .def("opinions", opinions)
        .def("copy", [](SharedPool& shared) { return std::make_unique<SharedPool>(*shared.read()); })
        .def("state", [](SharedPool& shared) { return to_arrays(shared.read()->state(), fields); })
        .def("restore",
             [](SharedPool& shared, const py::dict& arrays) {
                 const auto state = from_arrays<PoolState>(arrays, fields);
                 shared.write()->restore(state);
             })
        .def("recent", recent)
        .def("ages", records<&Pool::Record::age>)
        .def("samples",
             [](SharedPool& shared, std::size_t id) { return shared.read()->records().at(id).samples; })
        .def("usefulness", records<&Pool::Record::usefulness>)
        .def("enclosing", enclosing)
        .def("__len__", [](SharedPool& shared) { return shared.read()->size(); })
        .def_property_readonly("inputs", [](SharedPool& shared) { return shared.read()->inputs(); })
        .def_property_readonly("rows_seen", [](SharedPool& shared) { return shared.read()->rows_seen(); })
        .def_property_readonly("real_rows_seen",
                               [](SharedPool& shared) { return shared.read()->real_rows_seen(); })
        .def("range",
             [](SharedPool& shared) {
                 const auto pool = shared.read();
                 return std::pair(pool->frame().low(), pool->frame().high());
             })
        .def("box",
             [](SharedPool& shared, std::size_t id) {
                 const Box box = shared.read()->boxes().at(id);
                 return std::pair(box.low, box.high);
             })
        .def("has",
             [](SharedPool& shared, Numbers low, Numbers high) {
                 return shared.read()->has({.low = std::move(low), .high = std::move(high)});
             })
        .def("dispersion", [](SharedPool& shared, CompetitorId id) { return shared.read()->dispersion(id); })
        .def("curvature", [](SharedPool& shared, CompetitorId id) { return shared.read()->curvature(id); })
        .def("spawn",
             [](SharedPool& shared, Numbers low, Numbers high, CompetitorId parent) {
                 shared.write()->spawn({.low = std::move(low), .high = std::move(high)}, parent, scratch());
             })
        .def("remove", [](SharedPool& shared, CompetitorId id) { shared.write()->remove(id); })
        .def("reframe", [](SharedPool& shared, Numbers low,
                           Numbers high) { shared.write()->reframe({std::move(low), std::move(high)}); })
        .def("fence",
             [](SharedPool& shared, Numbers low, Numbers high) {
                 shared.write()->fence({.low = std::move(low), .high = std::move(high)});
             })
        .def("restart",
             [](SharedPool& shared, Numbers low, Numbers high) {
                 shared.write()->restart({std::move(low), std::move(high)}, scratch());
             })
        .def("expect",
             [](SharedPool& shared, double mean, double variance) { shared.write()->expect(mean, variance); })
        .def("squared_errors", [](SharedPool& shared) { return shared.read()->squared_errors(); })
        .def("fade", [](SharedPool& shared, double kept) { shared.write()->fade(kept); })
        .def("loosen", [](SharedPool& shared, int competitors) { shared.write()->loosen(competitors); })
        .def("hold_births",
             [](SharedPool& shared, std::int64_t until) { shared.write()->schedule.birth = until; })
        .def("schedule_review",
             [](SharedPool& shared, std::int64_t at) { shared.write()->schedule.review = at; });
}

}  // namespace contend::bindings
