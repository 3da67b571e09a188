// Makes error bars hold what they promise, from the errors of predictions made before their rows were
// learned. Every number takes Robbins and Monro's steps, and rests where the share of errors inside is its
// coverage.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

namespace contend {

class Calibration {
  public:
    static constexpr int size = 5;
    static constexpr int main = 2;
    static constexpr std::array<double, size> coverages{0.5, 0.8, 0.9, 0.95, 0.99};
    static constexpr std::array<double, size> normal{0.6744898, 1.2815516, 1.6448536, 1.959964, 2.5758293};
    static constexpr int knots = 16;
    static constexpr double least = 1e-3;
    static constexpr double most = 1e3;

    // Quantiles of the errors, in deviations.
    std::array<double, size> widths = normal;
    // Where noise is low, a mixture's variance is mostly its own misfit, which the blend averages out. So
    // there is a further factor for each size of the deviation: 1, 1/2, 1/4, ... of y's own.
    std::array<double, knots> factors;

    Calibration() { factors.fill(1.0); }

    // What makes 1.645 deviations hold 90% of the errors, where the variance is this share of y's own.
    [[nodiscard]] double scale(float variance) const {
        return factor(variance) * widths[main] / normal[main];
    }

    void learn(double error, float variance, std::int64_t rows) {
        const double size_of_error = std::abs(error) / factor(variance);
        const auto miss = [&](int i) { return coverages[i] - (size_of_error <= widths[i] ? 1.0 : 0.0); };
        const auto move = [](double& value, double step) {
            value = std::clamp(value + (value * step), least, most);
        };
        const auto [knot, share] = place_of(variance);
        const double pace = 1.0 / static_cast<double>(rows + 20);  // the floors let both follow a change
        const double local_step = std::clamp(60.0 * pace, 0.004, 0.01);
        move(factors[knot], local_step * (1.0 - share) * miss(main));
        move(factors[knot + 1], local_step * share * miss(main));
        const double step = std::max(4.0 * pace, 0.0015);
        for (int i = 0; i < size; ++i) move(widths[i], step * miss(i));
    }

  private:
    // A float's bits are a piecewise linear logarithm.
    static std::pair<int, double> place_of(float variance) {
        const double octaves =
            (std::bit_cast<std::int32_t>(1.0F) - std::bit_cast<std::int32_t>(std::abs(variance))) * 0x1p-24;
        const double position = std::clamp(octaves, 0.0, knots - 1.001);
        const auto knot = static_cast<int>(position);
        return {knot, position - knot};
    }

    [[nodiscard]] double factor(float variance) const {
        const auto [knot, share] = place_of(variance);
        return factors[knot] + (share * (factors[knot + 1] - factors[knot]));
    }
};

}  // namespace contend
