// How a stream learns, and its state as flat arrays.
#include "regression/stream.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include "pool/checks.hpp"

namespace contend {

namespace {

// An error is suspect beyond `tail_margin` times the largest of late, which counts as so many deviations.
constexpr double tail_margin = 2;
constexpr double least_tail = 3;
constexpr double most_tail = 30;
constexpr double tail_memory = 2000;  // rows
constexpr double max_jump = 10;       // ranges of y, that a time series follows without a second row

template <class Numbers>
using Flat = std::array<double, sizeof(Numbers) / sizeof(double)>;

template <class Numbers>
void put(std::vector<double>& values, const Numbers& numbers) {
    std::ranges::copy(std::bit_cast<Flat<Numbers>>(numbers), std::back_inserter(values));
}

// The numbers of one output, from those of all.
template <class Numbers>
Numbers take(const char* name, const std::vector<double>& values, std::size_t output, std::size_t outputs) {
    Flat<Numbers> flat;
    require_size(name, values.size(), outputs * flat.size());
    std::copy_n(&values[output * flat.size()], flat.size(), flat.begin());
    require_all_between(name, flat, -1e300, 1e300);
    return std::bit_cast<Numbers>(flat);
}

}  // namespace

Stream::Stream(const Pool& pool, Lens lens, std::vector<Ramp> ramps)
    : lens_(std::move(lens)),
      low_(inputs(), max_magnitude),
      high_(inputs(), -max_magnitude),
      last_(inputs()),
      steps_(inputs()),
      trend_(inputs(), pool.outputs(), std::move(ramps)),
      levels_(inputs(), pool.outputs()),
      outputs_(pool.outputs()),
      gaps_(inputs()),
      history_(inputs() + pool.outputs() + 1) {
    require_size("the pool's columns", lens_.columns().size(), pool.inputs());
}

std::optional<Suspicion> Stream::suspect(const Lesson& lesson) const {
    if (history_.seen() < unguarded_rows) return std::nullopt;
    for (int d = 0; d < inputs(); ++d) {
        const double span = high_[d] - low_[d];
        const double offset = lesson.inputs[d] - (0.5 * (low_[d] + high_[d]));
        if (std::abs(offset) > 1.5 * span && span > 0.0 && !lens_.is_encoded(d) && !std::isnan(lesson.x[d]))
            return Suspicion{.column = d, .offset = offset};
    }
    for (int j = 0; j < outputs(); ++j) {
        const double error = lesson.y[j] - lesson.means[j];
        if (std::abs(error) > tail_margin * std::max(outputs_[j].tail, least_tail) * lesson.deviations[j])
            return Suspicion{.column = inputs() + j, .offset = error};
    }
    return std::nullopt;
}

void Stream::follow(const Lesson& lesson) {
    for (int j = 0; j < outputs(); ++j) outputs_[j].persistence.follow(lesson.y[j], lesson.means[j]);
    for (int d = 0; d < inputs(); ++d) last_[d] = std::isnan(lesson.x[d]) ? last_[d] : lesson.x[d];
}

void Stream::pass_over(const Pool& pool, const Lesson& lesson) {
    bool is_near = true;
    for (int j = 0; j < outputs(); ++j)
        is_near &= std::abs(lesson.y[j] - lesson.means[j]) < max_jump * pool.frame().width(pool.inputs() + j);
    if (is_near || was_suspect_) follow(lesson);
    for (Output& output : outputs_) {
        if (was_suspect_) output.persistence.repeat();
    }
    was_suspect_ = true;
}

bool Stream::is_poor() const { return std::ranges::any_of(outputs_, &Health::is_poor, &Output::health); }

double Stream::relative(double weight) {
    total_weight_ += weight;
    return std::clamp(weight * ++weighed_rows_ / total_weight_, 1e-30, 1e30);
}

void Stream::note(const Lesson& lesson, double weight, bool is_next) {
    const std::int64_t rows = history_.seen();
    const double pace = 1.0 / (1.0 + (0.25 * static_cast<double>(rows)));
    const double step = std::max(pace, 1.0 / Health::memory);
    const bool was_poor = is_poor();
    is_next = is_next && rows > 0 && !was_suspect_;
    std::array<double, max_outputs> errors;
    for (int j = 0; j < outputs(); ++j) {
        Output& output = outputs_[j];
        const Opinion& opinion = lesson.opinions[j];
        const double y = lesson.y[j];
        const double inverse = 1.0 / lesson.deviations[j];
        const double error = (y - lesson.means[j]) * inverse;
        errors[j] = (y - output.stacking.mix(opinion.trend, opinion.pool)) * inverse;
        output.tail *= 1.0 - std::max(pace, 1.0 / tail_memory);
        output.tail = std::max(output.tail, std::min(std::abs(error), most_tail));
        output.calibration.learn(error, opinion.unexplained(), rows);
        // Errors from beyond the range say nothing of the shares within it.
        if (rows > 0 && opinion.unknown < opinion.prior)
            output.stacking.learn(y - opinion.trend, y - opinion.pool, weight, rows);
        output.health.learn(y - lesson.means[j], step * std::min(weight, 1.0), rows);
        if (is_next) output.persistence.learn(y, lesson.means[j], step);
    }
    levels_.learn(lesson.x, errors.data(), std::min(weight, 1.0));
    trend_.learn(lesson.inputs, lesson.y, weight);
    for (int d = 0; d < inputs(); ++d) {
        if (low_[d] == high_[d] && lesson.inputs[d] != low_[d]) has_woken_input |= !lens_.shows(d);
        low_[d] = std::min(low_[d], lesson.inputs[d]);
        high_[d] = std::max(high_[d], lesson.inputs[d]);
        const double change = lesson.x[d] - last_[d];
        if (is_next && !std::isnan(change)) steps_[d] += step * ((change * change) - steps_[d]);
    }
    follow(lesson);
    was_suspect_ = false;
    if (is_poor() != was_poor) next_tending = 0;
    has_woken_input |= gaps_.learn(lesson.x);
    history_.add({lesson.x, lesson.x + inputs()}, {lesson.y, lesson.y + outputs()}, weight);
}

void Stream::adopt(const Stream& other) {
    require_size("the other stream's inputs", other.inputs(), inputs());
    require_size("the other stream's outputs", other.outputs(), outputs());
    lens_ = other.lens_;
    low_ = other.low_;
    high_ = other.high_;
    trend_ = other.trend_;
    levels_ = other.levels_;
    const bool knows_order = other.outputs_[0].persistence.plain > 0.0;
    for (int j = 0; j < outputs(); ++j) {
        const Persistence own = outputs_[j].persistence;
        outputs_[j] = other.outputs_[j];
        if (!knows_order) outputs_[j].persistence = own;
    }
    if (knows_order) steps_ = other.steps_;
    has_woken_input = false;
}

void Stream::forget_all_but(std::span<const double> rows) {
    const std::size_t width = inputs() + outputs() + 1;
    history_ = History(static_cast<int>(width));
    for (; rows.size() >= width; rows = rows.subspan(width))
        history_.add(rows.first(inputs()), rows.subspan(inputs(), outputs()), rows[width - 1]);
}

void Stream::adopt(RunningTrend trend) { trend_ = std::move(trend); }

void Stream::accept_errors() {
    for (Output& output : outputs_) output.health.least = output.health.latest;
}

void Stream::reopen_stacking() {
    for (Output& output : outputs_) output.stacking.count = 0.0;
}

StreamState Stream::state() const {
    StreamState state;
    state.levels = levels_.state();
    for (const Output& output : outputs_) {
        put(state.calibration, output.calibration);
        put(state.stacking, output.stacking);
        put(state.persistence, output.persistence);
        put(state.health, output.health);
        put(state.tails, output.tail);
    }
    state.trend_moments = trend_.moments();
    state.trend_fit = trend_.fit();
    state.gaps = gaps_.state();
    state.history = history_.recollect(History::earlier_rows, History::latest_rows);
    state.range = low_;
    state.range.insert(state.range.end(), high_.begin(), high_.end());
    state.motion = last_;
    state.motion.insert(state.motion.end(), steps_.begin(), steps_.end());
    state.weights = {total_weight_, weighed_rows_};
    state.counters = {history_.seen(), next_tending, was_suspect_ ? 1 : 0, has_woken_input ? 1 : 0};
    return state;
}

void Stream::restore(const StreamState& state) {
    require_size("the stream's range", state.range.size(), 2 * low_.size());
    require_size("the stream's motion", state.motion.size(), 2 * low_.size());
    require_size("the stream's weights", state.weights.size(), 2);
    require_size("the stream's counters", state.counters.size(), 4);
    require_all_between("a calibration", state.calibration, Calibration::least, Calibration::most);
    require_all_between("an end of a range", state.range, -max_magnitude, max_magnitude);
    require_all_between("a step", state.motion, -1e250, 1e250);
    require_all_between("a sum of weights", state.weights, 0, 1e250);
    Stream stream = *this;
    stream.levels_.restore(state.levels);
    for (std::size_t j = 0; Output& output : stream.outputs_) {
        output = {.calibration = take<Calibration>("calibration", state.calibration, j, outputs_.size()),
                  .stacking = take<Stacking>("stacking", state.stacking, j, outputs_.size()),
                  .persistence = take<Persistence>("persistence", state.persistence, j, outputs_.size()),
                  .health = take<Health>("health", state.health, j, outputs_.size()),
                  .tail = take<double>("tails", state.tails, j, outputs_.size())};
        require_between("the pool's weight", output.stacking.weight, 0, 1);
        require_between("the rows behind it", output.stacking.count, 0, 1e6);
        ++j;
    }
    stream.trend_.restore(state.trend_moments, state.trend_fit);
    stream.gaps_.restore(state.gaps);
    stream.history_.restore(state.counters[0], state.history, inputs());
    stream.low_.assign(state.range.begin(), state.range.begin() + inputs());
    stream.high_.assign(state.range.begin() + inputs(), state.range.end());
    stream.last_.assign(state.motion.begin(), state.motion.begin() + inputs());
    stream.steps_.assign(state.motion.begin() + inputs(), state.motion.end());
    stream.total_weight_ = state.weights[0];
    stream.weighed_rows_ = state.weights[1];
    stream.next_tending = state.counters[1];
    stream.was_suspect_ = state.counters[2] != 0;
    stream.has_woken_input = state.counters[3] != 0;
    *this = std::move(stream);
}

}  // namespace contend
