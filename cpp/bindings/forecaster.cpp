#include "model/forecaster.hpp"

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/intervals.hpp"

namespace contend::bindings {

namespace {

using namespace py::literals;

Forecaster create(const Dynamics& dynamics, py::handle spreads, py::handle prior, py::handle process_noise,
                  py::handle sensor_noise, py::handle walls, py::handle normals, py::handle pushes,
                  py::handle outer_slopes) {
    return {dynamics,
            {.spreads = flat(spreads),
             .prior = flat(prior),
             .process_noise = flat(process_noise),
             .sensor_noise = flat(sensor_noise),
             .walls = intervals(walls),
             .normals = flat(normals),
             .pushes = flat(pushes),
             .outer_slopes = flat(outer_slopes)}};
}

// Each row is a step, and one of age 0 begins at the next start. Its results are those before its reading:
// the state, the variance of each coordinate if asked for, and their slopes in the probe's terms.
py::tuple run(const Forecaster& forecaster, py::handle start_source, py::handle action_source,
              py::handle reading_source, py::handle age_source, py::handle read_source, const Trend* probe,
              bool with_variances) {
    const Encoder& encoder = forecaster.encoder();
    const py::ssize_t size = encoder.state_size();
    const py::ssize_t coordinates = encoder.coordinates();
    const py::ssize_t terms = probe == nullptr ? 0 : probe->terms();
    const Table starts(start_source, "starts", size);
    const Table actions(action_source, "actions", encoder.actions().size());
    const Table readings(reading_source, "readings", encoder.features());
    const auto ages = flat<int>(age_source);
    const auto is_read = flat<int>(read_source);
    readings.require_rows(actions);
    require_size("the ages", ages.size(), actions.rows());
    require_size("the flags", is_read.size(), actions.rows());
    require_size("the starts", starts.rows(), std::ranges::count(ages, 0));

    Doubles states = actions.results({size});
    Doubles variances = actions.results({with_variances ? coordinates : 0});
    Doubles slopes = actions.results({coordinates, terms});
    Forecaster::Run run(forecaster, probe, scratch());
    for_rows(actions.rows(),
             [&, started = py::ssize_t{0}, state = states.mutable_data(), variance = variances.mutable_data(),
              slope = slopes.mutable_data()](py::ssize_t row) mutable {
                 if (ages[row] == 0) run.start(starts[started++]);
                 run.step(actions[row], with_variances || is_read[row] != 0);
                 run.take_held(readings[row]);
                 state = std::copy_n(run.state(), size, state);
                 slope = std::copy_n(run.slopes(), coordinates * terms, slope);
                 for (int j = 0; with_variances && j < coordinates; ++j) *variance++ = run.variance(j);
                 if (is_read[row] != 0) run.read(readings[row]);
             });
    return py::make_tuple(states, variances, slopes);
}

}  // namespace

void bind_forecaster(py::module_& module) {
    py::class_<Forecaster>(module, "Forecaster")
        .def(py::init(&create), "dynamics"_a, "spreads"_a, "prior"_a, "process_noise"_a, "sensor_noise"_a,
             "walls"_a, "normals"_a, "pushes"_a, "outer_slopes"_a)
        .def("run", run);
}

}  // namespace contend::bindings
