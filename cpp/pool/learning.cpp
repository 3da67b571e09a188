// One sample's way through a pool. Its prediction is the first half of the E-step, so the error is free.
#include <algorithm>
#include <cmath>

#include "pool/pool.hpp"

namespace contend {

namespace {

// Memories of the running estimates, in rows.
constexpr std::int64_t prior_memory = 10'000;
constexpr std::int64_t error_memory = 500;
constexpr double latest_memory = 16;
constexpr std::int64_t usefulness_memory = 500;

double step_size(std::int64_t count, std::int64_t memory) {
    return 1.0 / static_cast<double>(std::min(count, memory));
}

int closest_of(const Contest& contest, int output, float target) {
    const float* means = contest.means + (output * contest.stride);
    const auto error = [&](float mean) { return std::abs(mean - target); };
    return static_cast<int>(std::ranges::min_element(means, means + contest.size, {}, error) - means);
}

}  // namespace

bool Pool::in_range(const double* x, const double* y) const {
    for (int v = 0; v < variables(); ++v) {
        if (!frame_.holds(v, v < inputs() ? x[v] : y[v - inputs()])) return false;
    }
    return true;
}

std::vector<double> Pool::squared_errors() const {
    std::vector<double> errors(moments_.size());
    std::ranges::transform(moments_, errors.begin(), &Moments::squared_error);
    return errors;
}

bool Pool::has_drifted() const {
    return std::ranges::any_of(moments_, [&](const Moments& moments) {
        return moments.latest_squared_error >
               settings_.drift * (moments.squared_error + (1e-4 * moments.variance));
    });
}

std::optional<Surprise> Pool::learn(const double* x, const double* y, bool real, Workspace& work) {
    const Contest contest = judge(x, work);
    remember(x, y, real);

    int surprising_output = -1;
    const int rated_output =
        static_cast<int>(rows_seen_ % outputs());  // outputs take turns to rate competitors
    float total_relevance = 0.0F;
    for (int j = 0; j < outputs(); ++j) {
        const Blend& blend = work.verdicts[j];
        if (j == rated_output) total_relevance = blend.relevance;
        Moments& moments = moments_[j];
        const double error = y[j] - frame_.unscale(inputs() + j, blend.mean);
        const double tolerated = std::max(
            {settings_.birth_floor * frame_.unscale_variance(inputs() + j, 1.0F),
             settings_.birth_error * moments.variance, settings_.birth_noise * moments.squared_error});
        if (error * error > tolerated && moments.variance > 0.0) surprising_output = j;  // (16)

        // Capped, so that neither an outlier nor an error from before the scales were known lingers.
        const double squared = std::min(error * error, 4 * moments.variance);
        const double usual = moments.squared_error + (1e-4 * moments.variance);
        moments.latest_squared_error +=
            (std::min(squared, 2 * settings_.drift * usual) - moments.latest_squared_error) / latest_memory;
        moments.squared_error +=
            step_size(rows_seen_, error_memory) * (std::min(squared, 50 * usual) - moments.squared_error);
        const double step = step_size(rows_seen_, prior_memory);
        const double offset = y[j] - moments.mean;
        moments.mean += step * offset;
        moments.variance = (1.0 - step) * (moments.variance + (step * offset * offset));
    }

    bool mature = true;
    const float* variances = contest.variances + (rated_output * contest.stride);
    for (int i = 0; i < contest.size; ++i) {
        Record& record = records_[contest.active[i]];
        mature &= record.samples >= settings_.maturity;  // (17)
        const float share = std::min(contest.weights[i] / (variances[i] * total_relevance + 1e-37F), 1.0F);
        record.usefulness +=
            (share - record.usefulness) / static_cast<float>(std::min(++record.age, usefulness_memory));
    }

    absorb(contest, y, real, work);
    if (surprising_output < 0 || !mature || rows_seen_ < schedule.birth) return std::nullopt;
    return Surprise{
        .winner = contest.active[winner_of(contest)],
        .closest = contest.active[closest_of(contest, surprising_output, work.target[surprising_output])]};
}

void Pool::absorb(const Contest& contest, const double* y, bool real, Workspace& work) {
    const Layout& layout = mixtures_.layout();
    for (int j = 0; j < outputs(); ++j) work.target[j] = frame_.scale(inputs() + j, y[j]);
    kernels_->absorb(layout, mixtures_.block(0), settings_.forgetting, contest, work.target.data(),
                     real ? 1.0F : 0.0F);
    for (const CompetitorId id : std::span(contest.active, contest.size)) {
        mixtures_.block(id)[layout.count] = static_cast<float>(++records_[id].samples);
    }
}

void Pool::remember(const double* x, const double* y, bool real) {
    const std::size_t start = (rows_seen_ % settings_.recall) * recent_width();
    if (start == recent_.size()) recent_.resize(start + recent_width());
    *std::copy_n(y, outputs(), std::copy_n(x, inputs(), &recent_[start])) = real ? 1.0 : 0.0;
    ++rows_seen_;
    real_rows_seen_ += real ? 1 : 0;
}

}  // namespace contend
