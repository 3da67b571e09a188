#include "baselines/mixture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/dispatch.hpp"
#include "pool/checks.hpp"

namespace contend {

Mixture::Mixture(Frame frame, Settings settings)
    : kernels_(&chosen_kernels()),
      frame_(std::move(frame)),
      settings_(settings),
      mixtures_(static_cast<int>(frame_.low().size()) - 1, 1, 1) {
    require_between("forgetting", settings.forgetting, 0, 0.999);
    require_between("memory", settings.memory, 1, 1e6);
    require_between("floor", settings.floor, 1e-5, 1);
    require_between("max_error", settings.max_error, 0, infinity);
    require_between("min_density", settings.min_density, 0, infinity);
}

Contest Mixture::condition(const double* x, Workspace& work) const {
    static constexpr std::array<float, 2> unused{};  // without rivals, relevance means nothing
    require_between("the number of Gaussians", size_, 1, max_gaussians);
    for (int d = 0; d < inputs(); ++d) work.samples[0].point[d] = frame_.scale(d, x[d]);
    *work.active(1) = 0;
    const Contest contest = work.contest(mixtures_.layout(), 1);
    kernels_->condition(mixtures_.layout(), mixtures_.block(0),
                        {.values = unused.data(), .size = 2, .first = 0.0F, .inverse_step = 1.0F}, 1.0F,
                        contest);
    return contest;
}

void Mixture::predict(const double* x, Workspace& work, double* mean, double* variance) const {
    const Contest contest = condition(x, work);
    *mean = frame_.unscale(inputs(), *contest.means);
    *variance = frame_.unscale_variance(inputs(), *contest.variances);
}

std::vector<float> Mixture::scaled(const double* x) const {
    std::vector<float> point(inputs());
    for (int d = 0; d < inputs(); ++d) point[d] = frame_.scale(d, x[d]);
    return point;
}

// Of the leading variables, times the Gaussian's weight.
double Mixture::log_density(int k, std::span<const float> point) const {
    const auto gaussian = mixtures_.gaussian(0, k);
    double distance = 0.0;
    double peak = gaussian.weight() * gaussian.weight();
    for (int v = 0; v < std::ssize(point); ++v) {
        float residual = point[v] - gaussian.mean(v);
        for (int d = 0; d < v; ++d) residual -= gaussian.slope(v, d) * (point[d] - gaussian.mean(d));
        distance += residual * residual / gaussian.variance(v);
        peak /= 2 * std::numbers::pi * gaussian.variance(v);
    }
    return 0.5 * (std::log(peak) - distance);
}

std::optional<double> Mixture::density_if_low(std::span<const float> point) const {
    double density = 0.0;
    double mass = 0.0;
    for (int k = 0; k < size_; ++k) {
        density += std::exp(log_density(k, point));
        mass += mixtures_.gaussian(0, k).weight();
    }
    return density < settings_.min_density * mass ? std::optional(density) : std::nullopt;
}

int Mixture::winner(const double* x) const {
    require_between("the number of Gaussians", size_, 1, max_gaussians);
    const std::vector<float> point = scaled(x);
    std::vector<double> densities(size_);
    for (int k = 0; k < size_; ++k) densities[k] = log_density(k, point);
    return static_cast<int>(std::ranges::max_element(densities) - densities.begin());
}

std::optional<double> Mixture::learn(const double* x, double y, Workspace& work) {
    const Contest contest = condition(x, work);
    const float target = frame_.scale(inputs(), y);
    work.samples[0].target[0] = target;
    work.samples[0].real = 1.0F;
    std::optional<double> density;
    if (std::pow(y - frame_.unscale(inputs(), *contest.means), 2) > settings_.max_error) {
        std::vector<float> point = scaled(x);
        point.push_back(target);
        density = density_if_low(point);
    }
    const Forgetting forgetting{.rate = settings_.forgetting,
                                .memory = settings_.memory,
                                .max_memory = 1e6F,
                                .staleness = 0.0F,
                                .max_miss = 1e20F};
    const int entry = 0;
    kernels_->absorb(mixtures_.layout(), mixtures_.block(0), forgetting, contest, &entry, 1);
    mixtures_.block(0)[mixtures_.layout().count] = static_cast<float>(++samples_ + 1);
    return density;
}

void Mixture::add(std::span<const double> centre, std::span<const double> deviations, float weight) {
    require_size("a centre", centre.size(), mixtures_.variables());
    require_size("the deviations", deviations.size(), centre.size());
    std::vector<double> grown = state();
    grown.insert(grown.end(), {weight, 0.0});
    for (int v = 0; v < mixtures_.variables(); ++v) {
        const double deviation = std::max<double>(deviations[v], settings_.floor);
        grown.insert(grown.end(), {frame_.scale(v, centre[v]), deviation * deviation});
        grown.resize(grown.size() + v);  // no slopes
    }
    restore(grown);
}

std::vector<double> Mixture::state() const {
    std::vector<double> state{static_cast<double>(samples_)};
    for (int k = 0; k < size_; ++k) {
        for (int row = 0; row < mixtures_.parameters(); ++row)
            state.push_back(mixtures_.gaussian(0, k).parameter(row));
    }
    return state;
}

// The layout depends on the number of Gaussians, so the mixture is laid out anew.
void Mixture::restore(std::span<const double> state) {
    const auto size = static_cast<int>(state.size() / mixtures_.parameters());
    require_size("a mixture's state", state.size(), 1 + (size * mixtures_.parameters()));
    for (const double value : state) require_between("a Gaussian's parameter", value, -1e30, 1e30);
    require_between("the number of samples", state[0], 0, 0x1p53);
    Mixtures mixtures(inputs(), 1, size);
    mixtures.append();
    mixtures.place(0, Box::everywhere(inputs()), frame_, 0.0F);
    mixtures.block(0)[mixtures.layout().count] = static_cast<float>(state[0] + 1);
    std::fill_n(mixtures.floors(0), mixtures.variables(),
                std::max(settings_.floor * settings_.floor, min_variance));
    const double* parameter = &state[1];
    for (int k = 0; k < size; ++k) {
        const auto gaussian = mixtures.gaussian(0, k);
        for (int row = 0; row < mixtures.parameters(); ++row)
            gaussian.parameter(row) = static_cast<float>(*parameter++);
        require_between("a Gaussian's weight", gaussian.weight(), 1e-12, 1e12);
        for (int v = 0; v < mixtures.variables(); ++v)
            require_between("a variance", gaussian.variance(v), min_variance / 2, 1e30);
    }
    kernels_->refresh(mixtures.layout(), mixtures.block(0));
    mixtures_ = std::move(mixtures);
    size_ = size;
    samples_ = static_cast<std::int64_t>(state[0]);
}

}  // namespace contend
