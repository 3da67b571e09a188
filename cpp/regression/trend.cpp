#include "regression/trend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/kernels.hpp"
#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

namespace {

using Variables = std::array<double, max_inputs + max_curved_terms + max_outputs>;

constexpr double least_ridge = 1e-10;  // on correlations: equal columns share a weight
constexpr double solving_pace = 1.06;  // the rows grow this many times from one solution to the next

double position(const Ramp& ramp, const double* x) {
    return (x[ramp.input] - ramp.start) / (ramp.end - ramp.start);
}

double height(const Ramp& ramp, const double* x) { return std::clamp(position(ramp, x), 0.0, 1.0); }

}  // namespace

RunningTrend::RunningTrend(int inputs, int outputs, std::vector<Ramp> ramps)
    : inputs_(inputs), outputs_(outputs), ramps_(std::move(ramps)) {
    int last = -1;
    for (const Ramp& ramp : ramps_) {
        require_between("a ramp's term", ramp.term, std::max(last, 0),
                        std::min(last + 1, max_curved_terms - 1));
        require_between("a ramp's input", ramp.input, 0, inputs - 1);
        require_between("a ramp's length", std::abs(ramp.end - ramp.start), 1e-300, 2 * max_magnitude);
        last = ramp.term;
    }
    terms_ = inputs + last + 1;
    moments_.resize(2 + (variables() * (variables() + 3) / 2));
    fit_.resize(outputs * fit_size());
}

void RunningTrend::expand(const double* x, double* terms) const {
    for (int i = 0; i < terms_; ++i) terms[i] = i < inputs_ ? x[i] : 1.0;
    for (const Ramp& ramp : ramps_) terms[inputs_ + ramp.term] *= height(ramp, x);
}

void RunningTrend::predict(const double* x, double* values) const {
    Variables terms;
    if (!ramps_.empty()) {
        expand(x, terms.data());
        x = terms.data();
    }
    for (int j = 0; j < outputs_; ++j) {
        const double* fit = &fit_[j * fit_size()];
        values[j] = std::inner_product(x, x + terms_, fit + 1, *fit);
    }
}

void RunningTrend::gradient(const double* x, int output, double* slopes) const {
    const double* weights = &fit_[(output * fit_size()) + 1];
    std::copy_n(weights, inputs_, slopes);
    Variables terms;
    expand(x, terms.data());
    for (const Ramp& ramp : ramps_) {
        const int term = inputs_ + ramp.term;
        if (terms[term] > 0.0 && position(ramp, x) < 1.0)
            slopes[ramp.input] += weights[term] * terms[term] / (x[ramp.input] - ramp.start);
    }
}

// Welford's update.
void RunningTrend::add(const double* x, const double* y, double weight) {
    Variables offsets;
    expand(x, offsets.data());
    for (int j = 0; j < outputs_; ++j) offsets[terms_ + j] = y[j];
    const double share = weight / (moments_[0] += weight);
    double* products = &moments_[2 + variables()];
    for (int i = 0; i < variables(); products += ++i) {
        offsets[i] -= moments_[2 + i];
        moments_[2 + i] += share * offsets[i];
        const double scaled = weight * (1.0 - share) * offsets[i];
        for (int k = 0; k <= i; ++k) products[k] += scaled * offsets[k];
    }
}

void RunningTrend::learn(const double* x, const double* y, double weight) {
    add(x, y, weight);
    if (moments_[0] >= moments_[1]) solve();
}

void RunningTrend::fade(double kept) {
    require_between("the share kept", kept, 0, 1);
    moments_[0] *= kept;
    moments_[1] = moments_[0];
    for (double& product : std::span(moments_).subspan(2 + variables())) product *= kept;
}

// Ridge regression on the first terms, by Cholesky's factor of their correlations. Returns the share of the
// output's variance that is left.
double RunningTrend::regress(int output, int terms, double ridge, double* weights) const {
    Variables scales;
    const auto variable = [&](int i) { return i < terms ? i : terms_ + output; };
    for (int i = 0; i <= terms; ++i) {
        const double squares = product(variable(i), variable(i));
        scales[i] = squares > 1e-200 ? 1.0 / std::sqrt(squares) : 0.0;
    }
    thread_local std::vector<double> factor;
    const std::ptrdiff_t size = terms + 1;
    factor.resize(size * size);
    for (int i = 0; i <= terms; ++i) {
        double* row = &factor[i * size];
        for (int k = 0; k <= i; ++k) {
            const double* other = &factor[k * size];
            const double rest = (product(variable(i), variable(k)) * scales[i] * scales[k]) -
                                std::inner_product(row, row + k, other, 0.0);
            row[k] = k < i ? rest / other[k] : std::sqrt(std::max(rest, 0.0) + (i < terms ? ridge : 0.0));
        }
    }
    double* last = &factor[terms * size];
    for (int i = terms - 1; i >= 0; --i) {
        const double weight = last[i] / factor[(i * size) + i];
        for (int k = 0; k < i; ++k) last[k] -= weight * factor[(i * size) + k];
        weights[i] = scales[terms] == 0.0 ? 0.0 : weight * scales[i] / scales[terms];
    }
    return last[terms] * last[terms];
}

// The ridge is that of empirical Bayes: the terms share alike what least squares explains beyond chance.
// Returns the variance of the noise.
double RunningTrend::regress(int output, int terms, double* weights) const {
    const double rows = std::max(moments_[0], 1.0);
    const double freedom = rows - terms - 1;
    const double noise =
        freedom < 2 ? 0.5 : std::min(regress(output, terms, least_ridge, weights) * rows / freedom, 1.0);
    regress(output, terms, least_ridge + (terms * noise / (1.0 + (rows * (1.0 - noise)))), weights);
    return noise * product(terms_ + output, terms_ + output) / rows;
}

void RunningTrend::solve() {
    for (int j = 0; j < outputs_; ++j) {
        double* fit = &fit_[j * fit_size()];
        double* line = fit + 1 + terms_;
        line[inputs_] = regress(j, inputs_, line);
        std::copy_n(line, inputs_, fit + 1);
        if (terms_ > inputs_) regress(j, terms_, fit + 1);
        *fit = mean(terms_ + j) - std::inner_product(fit + 1, line, &moments_[2], 0.0);
    }
    moments_[1] = solving_pace * moments_[0];
}

void RunningTrend::restore(std::span<const double> moments, std::span<const double> fit) {
    require_size("the trend's moments", moments.size(), moments_.size());
    require_size("the trend's fit", fit.size(), fit_.size());
    require_all_between("the trend's count", moments.first(2), 0, 0x1p62);
    require_all_between("a moment of the trend", moments, -1e250, 1e250);
    require_all_between("a weight of the trend", fit, -1e250, 1e250);
    moments_.assign(moments.begin(), moments.end());
    fit_.assign(fit.begin(), fit.end());
}

}  // namespace contend
