#include "regression/stream.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "pool/checks.hpp"

namespace contend {

namespace {

constexpr float doubt = 0.5F;           // the samples (15) at which the variance has doubled
constexpr double gradient_step = 1e-3;  // of the range: well above float32 rounding, well below any Gaussian

// In the user's units. It widens as the samples near x run out, up to the deviation of y itself.
double deviation_of(const Pool& pool, int output, const Workspace& work, double scale, double familiarity) {
    const double near = scale * scale * work.verdicts[output].variance;
    const double far = std::max<double>(near, pool.prior(output).variance);
    const double bound =
        std::min(near * (1.0F + (doubt * std::exp(std::min(-work.log_samples, 50.0F)))), far);
    return std::sqrt(far + (familiarity * (bound - far))) * pool.frame().width(pool.inputs() + output);
}

float unexplained(const Pool& pool, int output, const Workspace& work) {
    return work.verdicts[output].variance / pool.prior(output).variance;
}

}  // namespace

Stream::Stream(const Pool& pool, Lens lens)
    : lens_(std::move(lens)),
      low_(inputs(), max_magnitude),
      high_(inputs(), -max_magnitude),
      levels_(inputs(), pool.outputs()),
      calibrations_(pool.outputs()),
      history_(inputs() + pool.outputs()) {
    require_size("the pool's columns", lens_.columns().size(), pool.inputs());
    for (int input = 0; input < inputs(); ++input) {
        if (!std::ranges::binary_search(lens_.columns(), input)) left_out_.push_back(input);
    }
}

// An input is known to be useless only within its range: this is 1 there, and falls to 0 beyond.
double Stream::familiarity(const double* x) const {
    double squares = 0.0;
    for (const int d : left_out_) {
        const double beyond = std::max(low_[d] - x[d], x[d] - high_[d]);
        if (beyond > 0.0) squares += std::pow(beyond / (high_[d] - low_[d]), 2);
    }
    return squares == 0.0 ? 1.0 : std::exp(-squares * squares);
}

void Stream::predict(const Pool& pool, const double* x, Workspace& work, double* means,
                     double* deviations) const {
    Lens::Room room;
    pool.judge(lens_.view(x, room), work);
    levels_.predict(x, means);
    for (int j = 0; j < pool.outputs(); ++j) {
        const Blend& blend = work.verdicts[j];
        const double effect = means[j] == 0.0 ? 0.0 : means[j] * deviation_of(pool, j, work, 1.0, 1.0);
        means[j] = pool.frame().unscale(pool.inputs() + j, blend.mean) + effect;
        if (deviations != nullptr)
            deviations[j] = deviation_of(pool, j, work, calibrations_[j].scale(unexplained(pool, j, work)),
                                         familiarity(x));
    }
}

double Stream::support(const Pool& pool, const double* x, Workspace& work) const {
    Lens::Room room;
    return pool.support(lens_.view(x, room), work).typical * familiarity(x);
}

// Central differences: the weights of the blend vary with x too, and the kernels know no derivatives.
void Stream::gradient(const Pool& pool, const double* x, Workspace& work, double* slopes) const {
    std::fill_n(slopes, pool.outputs() * inputs(), 0.0);
    Lens::Room room;
    Lens::Room point;
    std::copy_n(lens_.view(x, room), pool.inputs(), point.begin());
    std::array<double, max_outputs> above;
    std::array<double, max_outputs> below;
    for (int d = 0; d < pool.inputs(); ++d) {
        const double centre = point[d];
        const double high = centre + (gradient_step * pool.frame().width(d));
        const double low = centre - (gradient_step * pool.frame().width(d));
        if (pool.frame().is_constant(d) || high == low) continue;
        point[d] = high;
        pool.predict(point.data(), work, above.data(), nullptr);
        point[d] = low;
        pool.predict(point.data(), work, below.data(), nullptr);
        point[d] = centre;
        const int input = lens_.columns()[d];
        for (int j = 0; j < pool.outputs(); ++j)
            slopes[(j * inputs()) + input] =
                (above[j] - below[j]) / (high - low) * lens_.slope(input, x[input]);
    }
}

void Stream::note(const Pool& pool, const double* x, const double* y, const Workspace& work) {
    std::array<double, max_outputs> errors;
    for (int j = 0; j < pool.outputs(); ++j) {
        const Blend& blend = work.verdicts[j];
        const double error = y[j] - pool.frame().unscale(pool.inputs() + j, blend.mean);
        errors[j] = error / deviation_of(pool, j, work, 1.0, 1.0);
    }
    levels_.learn(x, errors.data());
    for (int j = 0; j < pool.outputs(); ++j)
        calibrations_[j].learn(errors[j], unexplained(pool, j, work), history_.seen());
    history_.add({x, x + inputs()}, {y, y + pool.outputs()});
    for (int d = 0; d < inputs(); ++d) {
        low_[d] = std::min(low_[d], x[d]);
        high_[d] = std::max(high_[d], x[d]);
    }
}

void Stream::adopt(const Stream& other) {
    require_size("the other stream's inputs", other.inputs(), inputs());
    require_size("the other stream's outputs", other.calibrations_.size(), calibrations_.size());
    lens_ = other.lens_;
    left_out_ = other.left_out_;
    levels_ = other.levels_;
    calibrations_ = other.calibrations_;
}

StreamState Stream::state() const {
    StreamState state{.levels = levels_.state(),
                      .calibration = {},
                      .history = history_.recollect(History::earlier_rows, History::latest_rows),
                      .range = low_,
                      .counters = {history_.seen(), next_tending}};
    state.range.insert(state.range.end(), high_.begin(), high_.end());
    for (const Calibration& calibration : calibrations_) {
        std::ranges::copy(calibration.widths, std::back_inserter(state.calibration));
        std::ranges::copy(calibration.factors, std::back_inserter(state.calibration));
    }
    return state;
}

void Stream::restore(const StreamState& state) {
    require_size("calibration", state.calibration.size(),
                 calibrations_.size() * (Calibration::size + Calibration::knots));
    require_size("the stream's range", state.range.size(), 2 * low_.size());
    require_size("the stream's counters", state.counters.size(), 2);
    require_all_between("a calibration", state.calibration, Calibration::least, Calibration::most);
    require_all_between("an end of a range", state.range, -max_magnitude, max_magnitude);
    Stream stream = *this;
    stream.levels_.restore(state.levels);
    stream.history_.restore(state.counters[0], state.history);
    stream.next_tending = state.counters[1];
    std::copy_n(state.range.begin(), inputs(), stream.low_.begin());
    std::copy_n(state.range.begin() + inputs(), inputs(), stream.high_.begin());
    auto next = state.calibration.begin();
    for (Calibration& calibration : stream.calibrations_) {
        for (double& width : calibration.widths) width = *next++;
        for (double& factor : calibration.factors) factor = *next++;
    }
    *this = std::move(stream);
}

}  // namespace contend
