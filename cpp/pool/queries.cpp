// Everything that reads a pool without changing it.
#include <algorithm>
#include <numeric>

#include "pool/checks.hpp"
#include "pool/pool.hpp"

namespace contend {

int winner_of(const Contest& contest) {
    return static_cast<int>(std::max_element(contest.log_relevances, contest.log_relevances + contest.size) -
                            contest.log_relevances);
}

void Pool::check(CompetitorId id) const { require_between("a competitor's number", id, 0, size() - 1); }

std::vector<double> Pool::dispersion(CompetitorId id) const {
    check(id);
    return mixtures_.dispersion(id);
}

std::vector<double> Pool::curvature(CompetitorId id) const {
    check(id);
    return mixtures_.curvature(id);
}

void Pool::set_point(std::span<const double> coordinates, int first, Workspace& work) const {
    for (const double coordinate : coordinates) {
        work.samples[0].point[first] = frame_.scale(first, coordinate);
        ++first;
    }
}

void Pool::select_state(std::span<const double> state, Workspace& work) const {
    set_point(state, 0, work);
    index_.select(state, work.selection);
}

Contest Pool::gather(std::span<const double> action, Workspace& work) const {
    set_point(action, inputs() - static_cast<int>(action.size()), work);
    return work.contest(mixtures_.layout(), index_.list(work.selection, action, work.active(size())));
}

RelevanceTable Pool::table() const {
    return {.values = settings_.relevance.data(),
            .size = static_cast<int>(settings_.relevance.size()),
            .first = settings_.relevance_first,
            .inverse_step = 1.0F / settings_.relevance_step};
}

Contest Pool::condition(const Contest& contest) const {
    kernels_->condition(mixtures_.layout(), mixtures_.block(0), table(), settings_.volume, contest);
    return contest;
}

Contest Pool::question(CompetitorId id, int count, Workspace& work) const {
    std::fill_n(work.active(count), count, id);
    Contest contest = work.contest(mixtures_.layout(), count);
    contest.sample_step = 1;
    return condition(contest);
}

// Competes with a fixed weight, so it takes over as every competitor's sample count tends to zero.
Blend Pool::prior(int output) const {
    const int variable = inputs() + output;
    const auto variance = static_cast<float>(
        std::clamp(moments_[output].variance / frame_.unscale_variance(variable, 1.0F), 1e-4, 1.0));
    return {.mean = frame_.scale(variable, moments_[output].mean),
            .variance = variance,
            .relevance = settings_.prior_weight / variance};
}

Blend Pool::verdict(const Contest& contest, int output) const {
    if (settings_.blend) return kernels_->blend(contest, output, prior(output));
    const int winner = winner_of(contest);
    const auto at = (output * contest.stride) + winner;
    if (contest.weights[winner] < settings_.prior_weight) return prior(output);
    return {.mean = contest.means[at],  // (2)
            .variance = contest.variances[at],
            .relevance = contest.weights[winner] / contest.variances[at]};
}

void Pool::predict_action(std::span<const double> action, Workspace& work, double* mean,
                          double* variance) const {
    const Contest contest = condition(gather(action, work));
    for (int j = 0; j < outputs(); ++j) {
        const Blend blend = verdict(contest, j);
        mean[j] = frame_.unscale(inputs() + j, blend.mean);
        if (variance != nullptr) variance[j] = frame_.unscale_variance(inputs() + j, blend.variance);
    }
}

void Pool::predict(const double* x, Workspace& work, double* mean, double* variance) const {
    select_state({x, x + inputs()}, work);
    predict_action({}, work, mean, variance);
}

Contest Pool::judge(const double* x, Workspace& work) const {
    select_state({x, x + inputs()}, work);
    const Contest contest = condition(gather({}, work));
    for (int j = 0; j < outputs(); ++j) work.verdicts[j] = verdict(contest, j);
    work.log_samples = std::reduce(contest.log_samples, contest.log_samples + contest.size) /
                       static_cast<float>(contest.size);
    return contest;
}

void Pool::gradient(const Contest& contest, int output, double mean, Workspace& work, double* slopes) const {
    const int variable = inputs() + output;
    const float blend = frame_.scale(variable, mean);
    work.choices.assign(inputs(), Row{});
    auto* sums = reinterpret_cast<float*>(work.choices.data());
    for (int i = 0; i < contest.size; ++i) {
        const float variance = contest.variances[(output * contest.stride) + i];
        const float share = contest.weights[i] / (variance * work.verdicts[output].relevance);
        if (!(share > 1e-4F)) continue;
        const float lever = share * (contest.means[(output * contest.stride) + i] - blend);
        const float position =
            (contest.log_samples[i] - settings_.relevance_first) / settings_.relevance_step;
        const auto cell = static_cast<std::size_t>(std::clamp(position, 0.0F, 1e6F));
        const auto& factors = settings_.relevance;
        const float rise = cell + 1 < factors.size() ? factors[cell + 1] - factors[cell] : 0.0F;
        const Pull pull{.mean = share,
                        .variance = -lever / variance,
                        .log_density = lever * rise / settings_.relevance_step};
        kernels_->pull(mixtures_.layout(), mixtures_.block(0), contest, i, output, pull, sums);
        const auto [input, log_slope] = mixtures_.taper_slope(contest.active[i], contest.sample->point);
        sums[input * row_width] += lever * log_slope;
    }
    for (int d = 0; d < inputs(); ++d) {
        const double sum = std::reduce(work.choices[d].lanes.begin(), work.choices[d].lanes.end());
        slopes[d] = frame_.is_constant(d) ? 0.0 : sum * frame_.width(variable) / frame_.width(d);
    }
}

void Pool::predict_actions(std::span<const double> state, const double* actions, int count, Workspace& work,
                           double* means, double* variances) const {
    select_state(state, work);
    const int first = static_cast<int>(state.size());
    const std::ptrdiff_t dimensions = inputs() - first;
    const bool fused = count > 3 && settings_.blend && settings_.taper > 0.0F && outputs() == 1 &&
                       settings_.gaussians <= max_fused_gaussians;
    if (!fused) {
        for (std::ptrdiff_t a = 0; a < count; ++a, actions += dimensions) {
            predict_action({actions, actions + dimensions}, work, means + (a * outputs()),
                           variances + (a * outputs()));
        }
        return;
    }
    const std::ptrdiff_t stride = rows_for(count) * row_width;
    work.choices.assign((dimensions + 2) * rows_for(count), Row{});
    auto* scaled = reinterpret_cast<float*>(work.choices.data());
    for (int a = 0; a < count; ++a) {
        for (int d = 0; d < dimensions; ++d) scaled[(d * stride) + a] = frame_.scale(first + d, *actions++);
    }
    const Choices choices{.actions = scaled,
                          .first_input = first,
                          .count = count,
                          .stride = stride,
                          .means = scaled + (dimensions * stride),
                          .variances = scaled + ((dimensions + 1) * stride)};
    kernels_->blend_actions(mixtures_.layout(), mixtures_.block(0), table(), settings_.volume,
                            gather({}, work), choices, prior(0));
    for (int a = 0; a < count; ++a) {
        means[a] = frame_.unscale(inputs(), choices.means[a]);
        variances[a] = frame_.unscale_variance(inputs(), choices.variances[a]);
    }
}

Support Pool::support(const double* x, Workspace& work) const {
    select_state({x, x + inputs()}, work);
    return kernels_->support(mixtures_.layout(), mixtures_.block(0), gather({}, work));
}

CompetitorId Pool::winner(const double* x, Workspace& work) const {
    select_state({x, x + inputs()}, work);
    const Contest contest = condition(gather({}, work));
    return contest.active[winner_of(contest)];
}

double Pool::opinion(CompetitorId id, const double* x, Workspace& work, double* mean,
                     double* variance) const {
    check(id);
    set_point({x, x + inputs()}, 0, work);
    const Contest contest = question(id, 1, work);
    for (int j = 0; j < outputs(); ++j) {
        mean[j] = frame_.unscale(inputs() + j, contest.means[j * contest.stride]);
        variance[j] = frame_.unscale_variance(inputs() + j, contest.variances[j * contest.stride]);
    }
    return *contest.log_relevances;
}

}  // namespace contend
