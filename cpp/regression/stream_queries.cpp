// Everything that reads a stream without changing it.
#include <algorithm>
#include <cmath>

#include "regression/stream.hpp"

namespace contend {

namespace {

constexpr float doubt = 0.5F;    // the samples (15) at which the variance has doubled
constexpr double next_step = 6;  // usual steps from the last row, at which its error counts half

double squared(double value) { return value * value; }

}  // namespace

// An input that the pool leaves out says little of which rows are alike.
int Stream::draw(const double* x, Draws& rows) const {
    Lens::Room scales;
    for (int d = 0; d < inputs(); ++d) {
        const double deviation = lens_.is_encoded(d) ? 0.5 : trend_.deviation(d);  // codes differ or not
        scales[d] = lens_.shows(d) ? deviation : 3 * deviation;
    }
    return gaps_.draw(x, history_, scales.data(), rows.data());
}

template <class Visit>
void Stream::for_completions(const double* x, Visit visit) const {
    if (!gaps_.are_in(x)) return visit(x, 1.0);
    Draws rows;
    const int count = draw(x, rows);
    for (std::ptrdiff_t k = 0; k < count; ++k) visit(&rows[k * inputs()], 1.0 / count);
}

// A line is carried beyond the data only if it is most of what there is to know.
bool Stream::extrapolates(int output, double variance) const {
    return 2 * trend_.line_variance(output) < variance + outputs_[output].stacking.error();
}

// At a complete x. Far from its samples the pool falls back on the trend, in place of y's mean.
void Stream::consult(const Pool& pool, const double* x, Workspace& work, Lesson& lesson) const {
    lesson.inputs = lens_.encode(x, lesson.encoded);
    lesson.seen = lens_.view(lesson.inputs, lesson.viewed);
    lesson.contest = pool.judge(lesson.seen, work);

    Lens::Room inside;
    double beyond = 0.0;  // squared ranges
    for (int d = 0; d < inputs(); ++d) {
        inside[d] = std::min(std::max(lesson.inputs[d], low_[d]), high_[d]);
        if (inside[d] == lesson.inputs[d]) continue;
        const double span = high_[d] - low_[d];
        beyond += span > 0.0 ? std::min(squared((lesson.inputs[d] - inside[d]) / span), 1e60) : 1.0;
    }
    std::array<double, max_outputs> trends;
    trend_.predict(inside.data(), trends.data());
    const double sparsity = 1.0F + (doubt * std::exp(std::min(-work.log_samples, 50.0F)));
    for (int j = 0; j < outputs(); ++j) {
        const int variable = pool.inputs() + j;
        const Blend& blend = work.verdicts[j];
        const Blend prior = pool.prior(j);
        const double own = pool.frame().unscale_variance(variable, prior.variance);
        if (beyond > 0.0 && extrapolates(j, own)) {
            for (int d = 0; d < inputs(); ++d)
                trends[j] += trend_.line(j)[d] * (lesson.inputs[d] - inside[d]);
        }
        const double trend = std::min(1e130, std::max(-1e130, trends[j]));  // in this order, NaN goes too
        const double fallback = trend - pool.frame().unscale(variable, prior.mean);
        lesson.opinions[j] = {.pool = pool.frame().unscale(variable, blend.mean) +
                                      (prior.relevance / blend.relevance * fallback),
                              .trend = trend,
                              .variance = pool.frame().unscale_variance(variable, blend.variance),
                              .prior = own,
                              .sparsity = sparsity,
                              .unknown = beyond * own};
    }
}

// Leaves the mean opinions over the draws, and in `filled` the draw that explains y best, if there is a y.
void Stream::marginalise(const Pool& pool, Workspace& work, Lesson& lesson) const {
    std::array<Opinion, max_outputs> sums{};
    std::array<double, max_outputs> spreads{};
    double shares = 0.0;
    double least = infinity;
    for_completions(lesson.x, [&](const double* row, double share) {
        consult(pool, row, work, lesson);
        const double step = share / (shares += share);
        double misfit = 0.0;
        for (int j = 0; j < outputs(); ++j) {
            const Opinion& opinion = lesson.opinions[j];
            const Stacking& stacking = outputs_[j].stacking;
            const double mean = stacking.mix(opinion.trend, opinion.pool);
            spreads[j] += share * (1.0 - step) * squared(mean - stacking.mix(sums[j].trend, sums[j].pool));
            for (const auto part : {&Opinion::pool, &Opinion::trend, &Opinion::variance, &Opinion::prior,
                                    &Opinion::sparsity, &Opinion::unknown})
                sums[j].*part += step * (opinion.*part - sums[j].*part);
            if (lesson.y != nullptr) misfit += std::min(squared(lesson.y[j] - mean) / opinion.prior, 1e300);
        }
        if (misfit >= least) return;
        least = misfit;
        std::copy_n(row, inputs(), lesson.filled.begin());
    });
    if (lesson.y != nullptr) consult(pool, lesson.filled.data(), work, lesson);
    for (int j = 0; j < outputs(); ++j) {
        lesson.opinions[j] = sums[j];
        lesson.opinions[j].unknown += spreads[j];
    }
}

// The pool's variance widens as the samples near x run out, up to that of y itself. The more the trend
// improves on the pool, the less that variance tells, and the mean squared error takes its place.
double Stream::variance_of(int output, const Opinion& opinion, double scale) const {
    const Stacking& stacking = outputs_[output].stacking;
    const double near = scale * scale * opinion.variance;
    const double local = std::min(near * opinion.sparsity, std::max(near, opinion.prior));
    if (stacking.weight == 1.0) return local;
    const double gain = stacking.gain();
    return std::max((gain * gain * local) + ((1.0 - gain) * scale * scale * stacking.error()), 1e-12 * local);
}

double Stream::calibrated_variance(int output, const Opinion& opinion) const {
    return variance_of(output, opinion, calibration(output).scale(opinion.unexplained())) + opinion.unknown;
}

void Stream::prepare(const Pool& pool, Lesson& lesson, Workspace& work) const {
    if (gaps_.are_in(lesson.x)) {
        marginalise(pool, work, lesson);
    } else {
        consult(pool, lesson.x, work, lesson);
    }
    levels_.predict(lesson.x, lesson.means.data());
    for (int j = 0; j < outputs(); ++j) {
        const Opinion& opinion = lesson.opinions[j];
        const double effect = lesson.means[j];
        lesson.means[j] = outputs_[j].stacking.mix(opinion.trend, opinion.pool);
        if (effect == 0.0 && lesson.y == nullptr) continue;
        const double unknown = std::min(opinion.unknown, opinion.prior);
        lesson.deviations[j] = std::sqrt(variance_of(j, opinion, 1.0) + unknown);
        lesson.means[j] += effect * lesson.deviations[j];
    }
}

// 1 where the next row may lie, going by each input's steps so far, and 0 far from there.
double Stream::nearness_to_last(const double* x) const {
    double farthest = 0.0;
    for (int d = 0; d < inputs(); ++d) {
        const double step = squared(x[d] - last_[d]);
        if (step > 0.0) farthest = std::max(farthest, step / (squared(next_step) * steps_[d]));
    }
    return 1.0 / (1.0 + squared(squared(farthest)));
}

void Stream::predict(const Pool& pool, const double* x, Workspace& work, double* means,
                     double* deviations) const {
    Lesson lesson;
    lesson.x = x;
    lesson.y = nullptr;
    prepare(pool, lesson, work);
    for (int j = 0; j < outputs(); ++j) {
        means[j] = lesson.means[j];
        if (deviations != nullptr) deviations[j] = std::sqrt(calibrated_variance(j, lesson.opinions[j]));
        const Persistence& persistence = outputs_[j].persistence;
        if (!persistence.helps()) continue;
        const double nearness = nearness_to_last(x);
        means[j] += nearness * persistence.correction(means[j]);
        if (deviations != nullptr) deviations[j] *= 1.0 - (nearness * (1.0 - persistence.left()));
    }
}

// An input is known to be useless only within its range: this is 1 there, and falls to 0 beyond.
double Stream::familiarity(const double* inputs) const {
    double squares = 0.0;
    for (int d = 0; d < lens_.inputs(); ++d) {
        const double beyond = std::max(low_[d] - inputs[d], inputs[d] - high_[d]);
        if (beyond > 0.0 && !lens_.shows(d)) squares += squared(beyond / (high_[d] - low_[d]));
    }
    return squares == 0.0 ? 1.0 : std::exp(-squares * squares);
}

double Stream::support(const Pool& pool, const double* x, Workspace& work) const {
    double total = 0.0;
    for_completions(x, [&](const double* row, double share) {
        Lens::Room encoded;
        Lens::Room viewed;
        const double* inputs = lens_.encode(row, encoded);
        total += share * pool.support(lens_.view(inputs, viewed), work).typical * familiarity(inputs);
    });
    return total;
}

void Stream::gradient(const Pool& pool, const double* x, Workspace& work, double* slopes) const {
    std::fill_n(slopes, outputs() * inputs(), 0.0);
    for_completions(x, [&](const double* row, double share) {
        Lesson lesson;
        consult(pool, row, work, lesson);
        Lens::Room inside;
        Lens::Room parts;
        for (int d = 0; d < inputs(); ++d)
            inside[d] = std::min(std::max(lesson.inputs[d], low_[d]), high_[d]);
        for (int j = 0; j < outputs(); ++j) {
            double* own = slopes + (std::ptrdiff_t{j} * inputs());
            const double weight = outputs_[j].stacking.weight;
            const double of_trend =
                1.0 - weight + (weight * pool.prior(j).relevance / work.verdicts[j].relevance);
            const double reach = extrapolates(j, lesson.opinions[j].prior) ? 1.0 : 0.0;
            trend_.gradient(inside.data(), j, parts.data());
            for (int d = 0; d < inputs(); ++d)
                own[d] +=
                    share * of_trend * (inside[d] == lesson.inputs[d] ? parts[d] : reach * trend_.line(j)[d]);
            pool.gradient(lesson.contest, j, lesson.opinions[j].pool, work, parts.data());
            for (int i = 0; const int d : lens_.columns())
                own[d] += share * weight * parts[i++] * lens_.slope(d, lesson.inputs[d]);
        }
    });
    for (int i = 0; i < outputs() * inputs(); ++i) {
        if (std::isnan(x[i % inputs()]) || lens_.is_encoded(i % inputs())) slopes[i] = 0.0;
    }
}

}  // namespace contend
