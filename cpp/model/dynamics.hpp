// The next state of a plant, as learned.
#pragma once

#include <vector>

#include "model/encoder.hpp"
#include "model/function.hpp"

namespace contend {

struct Interval {
    double low;
    double high;

    [[nodiscard]] double nearest(double value) const { return std::min(std::max(value, low), high); }
    [[nodiscard]] double excess(double value) const { return std::max({low - value, value - high, 0.0}); }
};

// What a run meets beyond the expected change.
struct Disturbance {
    Random random;
    double noise = 0.0;  // as a share of the model's deviation
    Vector load{};       // added to each step's change
};

// The columns of a step: the state, the action's code and the next features.
using Step = std::array<double, std::size_t{2} * max_inputs>;

class Dynamics {
  public:
    // `saturation` says where each feature can be, and `data_range` where it was seen.
    Dynamics(Encoder encoder, Function change, std::vector<Interval> saturation,
             std::vector<Interval> data_range)
        : encoder_(std::move(encoder)),
          change_(std::move(change)),
          saturation_(std::move(saturation)),
          data_range_(std::move(data_range)) {
        change_.require_shape(inputs(), encoder_.coordinates());
        require_size("the saturation", saturation_.size(), encoder_.features());
        require_size("the data's range", data_range_.size(), encoder_.features());
    }

    [[nodiscard]] const Encoder& encoder() const { return encoder_; }
    [[nodiscard]] const Function& change() const { return change_; }
    [[nodiscard]] Interval saturation(int feature) const { return saturation_[feature]; }
    [[nodiscard]] int inputs() const { return encoder_.state_size() + encoder_.actions().code_size(); }

    // Advances the state in place, and writes the step down.
    void step(double* state, const double* action, Step& step, Workspace& work,
              Disturbance* disturbance = nullptr) const {
        double* code = std::copy_n(state, encoder_.state_size(), step.data());
        double* reached = step.data() + inputs();
        encoder_.actions().encode(action, code);
        Vector change;
        Vector variance;
        change_.predict(step.data(), work, change.data(), disturbance == nullptr ? nullptr : variance.data());
        for (int j = 0; disturbance != nullptr && j < change_.outputs(); ++j) {
            change[j] += disturbance->load[j] +
                         (disturbance->noise * std::sqrt(variance[j]) * disturbance->random.centred());
        }
        std::copy_n(state, encoder_.features(), reached);
        encoder_.move(change.data(), reached);
        for (const int line : encoder_.lines()) reached[line] = saturation_[line].nearest(reached[line]);
        encoder_.advance(code, reached, state);
    }

    // Rises from 0 at the edge of what was seen to 1 at one whole range beyond it.
    [[nodiscard]] double straying(const double* features) const {
        double excess = 0.0;
        for (const int line : encoder_.lines()) {
            const Interval range = data_range_[line];
            const double beyond = range.excess(features[line]);
            if (beyond > 0.0 && range.high > range.low)
                excess = std::max(excess, beyond / (range.high - range.low));
        }
        return std::min(excess * excess, 1.0);
    }

  private:
    Encoder encoder_;
    Function change_;
    std::vector<Interval> saturation_;
    std::vector<Interval> data_range_;
};

}  // namespace contend
