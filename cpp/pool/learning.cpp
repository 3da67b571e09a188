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
    return learn(judge(x, work), x, y, real ? 1.0 : 0.0, work);
}

std::optional<Surprise> Pool::learn(const Contest& contest, const double* x, const double* y, double weight,
                                    Workspace& work) {
    remember(x, y, weight);
    const double heed = weight > 0.0 ? std::min(weight, 1.0) : 1.0;  // a light row's error alarms less

    int surprising_output = -1;
    const int rated_output =
        static_cast<int>(rows_seen_ % outputs());  // outputs take turns to rate competitors
    for (int j = 0; j < outputs(); ++j) {
        const Blend& blend = work.verdicts[j];
        Moments& moments = moments_[j];
        const double error = y[j] - frame_.unscale(inputs() + j, blend.mean);
        const double tolerated = std::max(
            {settings_.birth_floor * frame_.unscale_variance(inputs() + j, 1.0F),
             settings_.birth_error * moments.variance, settings_.birth_noise * moments.squared_error});
        if (heed * error * error > tolerated && moments.variance > 0.0) surprising_output = j;  // (16)

        // Capped, so that neither an outlier nor an error from before the scales were known lingers.
        const double squared = std::min(heed * error * error, 4 * moments.variance);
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

    set_target(y, weight, work.samples[0]);
    std::optional<Surprise> surprise;
    const auto is_mature = [&](CompetitorId id) {
        return records_[id].samples >= settings_.maturity;
    };  // (17)
    if (surprising_output >= 0 && rows_seen_ >= schedule.birth &&
        std::all_of(contest.active, contest.active + contest.size, is_mature)) {
        const int closest = closest_of(contest, surprising_output, contest.sample->target[surprising_output]);
        surprise = {.winner = contest.active[winner_of(contest)], .closest = contest.active[closest]};
    }
    absorb(contest, rate(contest, rated_output, work));
    return surprise;
}

// A senior competitor learns one row in four of those where its share is below average. That halves the
// cost of EM, and loses nothing: it spends its Gaussians where it is heard.
std::span<const int> Pool::rate(const Contest& contest, int output, Workspace& work) {
    const float* variances = contest.variances + (output * contest.stride);
    const float total = work.verdicts[output].relevance;
    const float average = 1.0F / static_cast<float>(contest.size);
    int* learners = work.learners(contest.size);
    std::size_t count = 0;
    for (int i = 0; i < contest.size; ++i) {
        const CompetitorId id = contest.active[i];
        Record& record = records_[id];
        const float share = std::min(contest.weights[i] / (variances[i] * total + 1e-37F), 1.0F);
        record.usefulness +=
            (share - record.usefulness) / static_cast<float>(std::min(++record.age, usefulness_memory));
        // Multiples of the golden ratio spread evenly over any periodic pattern in the stream.
        const bool is_its_turn = (static_cast<std::uint32_t>(record.samples) * 2654435769U) >> 30U == 0;
        learners[count] = i;
        count += static_cast<int>(record.samples < settings_.seniority) | static_cast<int>(share > average) |
                 static_cast<int>(is_its_turn);
        count_sample(id);
    }
    return {learners, count};
}

void Pool::set_target(const double* y, double weight, Sample& sample) const {
    for (int j = 0; j < outputs(); ++j) sample.target[j] = frame_.scale(inputs() + j, y[j]);
    sample.real = weight > 0.0 ? 1.0F : 0.0F;
    sample.weight = weight > 0.0 ? static_cast<float>(std::clamp(weight, 1e-6, 1e6)) : 1.0F;
}

void Pool::absorb(const Contest& contest, std::span<const int> entries) {
    kernels_->absorb(mixtures_.layout(), mixtures_.block(0), settings_.forgetting, contest, entries.data(),
                     static_cast<int>(entries.size()));
}

void Pool::count_sample(CompetitorId id) {
    mixtures_.block(id)[mixtures_.layout().count] = static_cast<float>(++records_[id].samples);
}

void Pool::remember(const double* x, const double* y, double weight) {
    const std::size_t start = (rows_seen_ % settings_.recall) * recent_width();
    if (start == recent_.size()) recent_.resize(start + recent_width());
    *std::copy_n(y, outputs(), std::copy_n(x, inputs(), &recent_[start])) = weight;
    ++rows_seen_;
    real_rows_seen_ += weight > 0.0 ? 1 : 0;
}

}  // namespace contend
