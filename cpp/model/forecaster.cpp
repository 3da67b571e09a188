#include "model/forecaster.hpp"

#include <numeric>
#include <span>
#include <utility>

namespace contend {

namespace {

constexpr double nudge = 1e-3;     // of a spread: a pool answers in single precision
constexpr double steepest = 1e40;  // where slopes and covariances of an unstable run stop growing

void add_scaled(const double* from, double scale, std::size_t count, double* to) {
    for (std::size_t i = 0; i < count; ++i) to[i] += scale * from[i];
}

// In this order, NaN becomes a number too.
double bounded(double value) { return std::min(steepest, std::max(-steepest, value)); }

}  // namespace

Forecaster::Forecaster(Dynamics dynamics, Settings settings)
    : dynamics_(std::move(dynamics)), settings_(std::move(settings)) {
    const std::size_t axes = encoder().tangent_size();
    const std::size_t coordinates = encoder().coordinates();
    require_size("the spreads", settings_.spreads.size(), axes);
    require_size("the prior", settings_.prior.size(), axes * axes);
    require_size("the process noise", settings_.process_noise.size(), coordinates);
    require_size("the sensor noise", settings_.sensor_noise.size(), coordinates);
    require_size("the normals", settings_.normals.size(), settings_.walls.size() * dynamics_.inputs());
    require_size("the pushes", settings_.pushes.size(), settings_.normals.size());
    require_all_between("a normal", settings_.normals, -1e150, 1e150);
    require_all_between("a push", settings_.pushes, -1e150, 1e150);
    require_size("the outer slopes", settings_.outer_slopes.size(), coordinates * dynamics_.inputs());
    require_all_between("a spread", settings_.spreads, 1e-150, 1e150);
    require_all_between("a covariance", settings_.prior, -1e150, 1e150);
    require_all_between("the process noise", settings_.process_noise, 0, 1e150);
    require_all_between("the sensor noise", settings_.sensor_noise, 1e-300, 1e150);
    require_all_between("an outer slope", settings_.outer_slopes, -1e150, 1e150);
}

Forecaster::Run::Run(const Forecaster& forecaster, const Trend* probe, Workspace& work)
    : dynamics_(&forecaster.dynamics_),
      encoder_(&forecaster.encoder()),
      settings_(&forecaster.settings_),
      probe_(probe),
      work_(&work),
      coordinates_(encoder_->coordinates()),
      axes_(encoder_->tangent_size()),
      terms_(probe == nullptr ? 0 : probe->terms()),
      past_actions_(axes_ - (encoder_->state_size() - encoder_->features())),
      past_changes_(axes_ - (encoder_->past_changes() * coordinates_)),
      jacobian_(coordinates_ * axes_),
      covariance_(settings_->prior),
      slopes_(axes_ * terms_) {
    if (probe == nullptr) return;
    require_size("the probe's input", probe->inputs(), dynamics_->inputs());
    require_size("the probe's output", probe->outputs(), coordinates_);
}

void Forecaster::Run::start(const double* state) {
    std::copy_n(state, encoder_->state_size(), state_.begin());
    covariance_ = settings_->prior;
    std::ranges::fill(slopes_, 0.0);
}

void Forecaster::Run::step(const double* action, bool with_covariance) {
    Vector inputs = state_;
    Vector change;
    double* code = inputs.data() + encoder_->state_size();
    encoder_->actions().encode(action, code);
    expect(inputs.data(), change.data());
    if (with_covariance || terms_ > 0) linearise(inputs.data(), change.data(), with_covariance);

    encoder_->move(change.data(), state_.data());
    saturate();
    const Vector reached = std::exchange(state_, inputs);
    encoder_->advance(code, reached.data(), state_.data());

    if (with_covariance) carry_covariance();
    if (terms_ == 0) return;
    changes_.assign(coordinates_ * terms_, 0.0);
    probe_->add_terms_to(changes_.data(), confined(inputs.data()).data());
    carry(slopes_, terms_);
}

// The readings are independent, so they are taken in one at a time. The slopes leave out those of the gain.
void Forecaster::Run::read(const double* features) {
    Vector misses;
    Vector correction{};
    encoder_->change(state_.data(), features, misses.data());
    for (std::size_t j = 0; j < coordinates_; ++j) {
        const double miss = misses[j] - correction[j];
        const double total = variance(static_cast<int>(j));
        Vector shared;
        std::copy_n(&covariance_[j * axes_], axes_, shared.begin());
        changes_.assign(slopes() + (j * terms_), slopes() + ((j + 1) * terms_));
        for (std::size_t i = 0; i < axes_; ++i) {
            const double gain = shared[i] / total;
            correction[i] = bounded(correction[i] + bounded(gain * miss));
            add_scaled(shared.data(), -gain, axes_, &covariance_[i * axes_]);
            add_scaled(changes_.data(), -gain, terms_, slopes_.data() + (i * terms_));
        }
    }
    encoder_->displace(correction.data(), state_.data());
    saturate();
}

void Forecaster::Run::take_held(const double* features) {
    for (const int held : encoder_->held()) state_[held] = features[held];
}

double Forecaster::Run::variance(int coordinate) const {
    return std::max(covariance_[coordinate * (axes_ + 1)], 0.0) + settings_->sensor_noise[coordinate];
}

Vector Forecaster::Run::confined(const double* inputs) const {
    const std::size_t count = dynamics_->inputs();
    Vector inside;
    std::copy_n(inputs, count, inside.begin());
    for (std::size_t first = 0; const Interval& wall : settings_->walls) {
        const double place =
            std::inner_product(inside.data(), inside.data() + count, &settings_->normals[first], 0.0);
        add_scaled(&settings_->pushes[first], wall.nearest(place) - place, count, inside.data());
        first += count;
    }
    return inside;
}

void Forecaster::Run::expect(const double* inputs, double* change) const {
    const std::size_t count = dynamics_->inputs();
    const Vector inside = confined(inputs);
    dynamics_->change().predict(inside.data(), *work_, change);
    for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t j = 0; inside[i] != inputs[i] && j < coordinates_; ++j) {
            change[j] += settings_->outer_slopes[(j * count) + i] * (inputs[i] - inside[i]);
        }
    }
}

void Forecaster::Run::linearise(const double* inputs, const double* change, bool with_covariance) {
    const auto is_zero = [](const std::vector<double>& table, std::size_t row, std::size_t width) {
        return std::ranges::all_of(std::span(table).subspan(row * width, width),
                                   [](double x) { return x == 0; });
    };
    for (std::size_t i = 0; i < axes_; ++i) {
        Vector nudged;
        Vector other;
        const double step = nudge * settings_->spreads[i];
        // Once the start's unknown actions have passed, nothing varies along most axes.
        const bool matters =
            !is_zero(slopes_, i, terms_) || (with_covariance && !is_zero(covariance_, i, axes_));
        if (matters) {
            std::copy_n(inputs, dynamics_->inputs(), nudged.begin());
            std::fill_n(other.begin(), axes_, 0.0);
            other[i] = step;
            encoder_->displace(other.data(), nudged.data());
            expect(nudged.data(), other.data());
        }
        for (std::size_t j = 0; j < coordinates_; ++j) {
            jacobian_[(j * axes_) + i] = matters ? bounded((other[j] - change[j]) / step) : 0.0;
        }
    }
}

// Takes each column of `tangents` through the last step, as the encoder moves a state.
void Forecaster::Run::carry(std::vector<double>& tangents, std::size_t width) {
    const auto row = [&](std::size_t axis) { return tangents.data() + (axis * width); };
    for (std::size_t j = 0; j < coordinates_; ++j) {
        for (std::size_t i = 0; i < axes_; ++i) {
            const double slope = jacobian_[(j * axes_) + i];
            if (slope != 0) add_scaled(row(i), slope, width, &changes_[j * width]);
        }
    }
    for (std::size_t j = 0; j < coordinates_; ++j) {
        for (std::size_t k = 0; k < width; ++k) {
            double& change = changes_[(j * width) + k];
            change = is_saturated_[j] ? -row(j)[k] : bounded(change);
            row(j)[k] += change;
        }
    }
    if (past_actions_ < past_changes_) {
        const std::size_t codes = encoder_->actions().code_size();
        std::copy_backward(row(past_actions_), row(past_changes_ - codes), row(past_changes_));
        std::fill(row(past_actions_), row(past_actions_ + codes), 0.0);
    }
    if (past_changes_ < axes_) {
        std::copy_backward(row(past_changes_), row(axes_ - coordinates_), row(axes_));
        std::ranges::copy(changes_, row(past_changes_));
    }
}

// A P A' + Q, as A (A P)'. Noise in a change shows in the coordinate and in the latest past change.
void Forecaster::Run::carry_covariance() {
    for (int side = 0; side < 2; ++side) {
        changes_.assign(coordinates_ * axes_, 0.0);
        carry(covariance_, axes_);
        for (std::size_t i = 0; i < axes_; ++i) {
            for (std::size_t k = 0; k < i; ++k) {
                double& lower = covariance_[(i * axes_) + k];
                double& upper = covariance_[(k * axes_) + i];
                if (side == 0) std::swap(lower, upper);
                if (side == 1) lower = upper;  // rounding must not build up between the halves
            }
        }
    }
    for (std::size_t j = 0; j < coordinates_; ++j) {
        const std::array places{j, past_changes_ + j};
        const auto shown = std::span(places).first(past_changes_ < axes_ ? 2 : 1);
        for (const std::size_t i : shown) {
            for (const std::size_t k : shown) covariance_[(i * axes_) + k] += settings_->process_noise[j];
        }
    }
}

void Forecaster::Run::saturate() {
    for (std::size_t j = 0; const int line : encoder_->lines()) {
        const double possible = dynamics_->saturation(line).nearest(state_[line]);
        is_saturated_[j++] = possible != std::exchange(state_[line], possible);
    }
}

}  // namespace contend
