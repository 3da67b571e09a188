// One register of Gaussians: conditioning on an input, and the rank-one step of EM.
// `fixed` is the number of inputs when it is known at compile time, else 0.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/lanes.hpp"

namespace contend {
namespace {

template <int fixed>
constexpr int capacity = fixed > 0 ? fixed : max_inputs;

template <int fixed>
inline int inputs_of(const Layout& layout) {
    if (layout.inputs > max_inputs) __builtin_unreachable();
    return fixed > 0 ? fixed : layout.inputs;
}

inline int registers_of(const Layout& layout) { return (layout.gaussians + width - 1) / width; }

// The rows of one register's worth of a competitor's Gaussians.
template <class Float>
class Rows {
  public:
    Rows(const Layout& layout, int inputs, Float* block, unsigned index)
        : first_(block + (index * width / 16 * layout.group_size) + (index * width % 16)),
          parameters_(first_ + ((first_precision_row + inputs + layout.outputs) * row_width)) {}

    [[nodiscard]] auto& derived(int row) const { return lanes(first_ + (row * row_width)); }
    [[nodiscard]] auto& precision(int variable) const { return derived(first_precision_row + variable); }
    [[nodiscard]] auto& parameter(int row) const { return lanes(parameters_ + (row * row_width)); }

  private:
    Float* first_;
    Float* parameters_;
};

constexpr int input_row(int input) {
    return first_variable_row + (input * first_slope_row) + (input * (input - 1) / 2);
}

constexpr int output_row(int inputs, int output) {
    return input_row(inputs) + (output * (first_slope_row + inputs));
}

// What the slopes of the variable at `row` make of the first `count` input offsets, added to `start`.
template <class Float>
[[gnu::always_inline]] inline Lanes regress(const Rows<Float>& rows, int row, const Lanes* offsets, int count,
                                            Lanes start) {
#pragma GCC unroll 8
    for (int j = 0; j < count; ++j) start += rows.parameter(row + first_slope_row + j) * offsets[j];
    return start;
}

// The squared Mahalanobis distance of the point; leaves x - mu in `offsets`.
[[gnu::always_inline]] inline Lanes distance(const Rows<const float>& rows, int inputs, const float* point,
                                             Lanes* offsets) {
    Lanes total{};
#pragma GCC unroll 8
    for (int i = 0; i < inputs; ++i) {
        offsets[i] = point[i] - rows.parameter(input_row(i) + mean_row);
        const Lanes residual = regress(rows, input_row(i), offsets, i, -offsets[i]);
        total += residual * rows.precision(i) * residual;
    }
    return smaller(total, splat(1e20F));
}

// The log of the product of `start` and some precisions. Any three of them multiply without overflow.
template <class Float>
[[gnu::always_inline]] inline Lanes log_precision(const Rows<Float>& rows, int first, int count,
                                                  Lanes start) {
    Product product;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) {
        if (i % 3 == 2) product.multiply(start);
        start = i % 3 == 2 ? rows.precision(first + i) : start * rows.precision(first + i);
    }
    product.multiply(start);
    return product.log();
}

// The peaks of the densities. Never inlined, so that a loaded model gets the very bits that the saved one
// had.
template <int fixed>
[[gnu::noinline]] void derive(const Layout& any_layout, float* const* blocks, int count) {
    const Layout layout = any_layout;
    const int inputs = inputs_of<fixed>(layout);
    for (int r = 0; r < registers_of(layout); ++r) {
        for (int i = 0; i < count; ++i) {
            const Rows rows(layout, inputs, blocks[i], r);
            const Lanes weight = rows.parameter(weight_row);
            const Lanes log_peak = 0.5F * log_precision(rows, 0, inputs, weight * weight);
            rows.derived(log_input_peak_row) = weight > 0.0F ? log_peak : splat(-huge);  // unused lanes
            rows.derived(log_output_peak_row) =
                0.5F * log_precision(rows, inputs, layout.outputs, splat(1.0F));
        }
    }
}

// mu += e d and Sigma = (1 - e)(Sigma + e d d'), done on the factor: each variable takes one step of
// recursive least squares on the inputs before it, and they all share one growing gain vector.
// Returns the squared Mahalanobis distance that the point had.
template <int fixed>
[[gnu::always_inline]] inline Lanes move_towards(const Layout& layout, const Rows<float>& rows,
                                                 const float* floors, const Sample& sample, Lanes share) {
    const int inputs = inputs_of<fixed>(layout);
    Lanes offsets[capacity<fixed>];
    Lanes gain[capacity<fixed>];
    Lanes leverage{};
    Lanes step = share;
    const auto move = [&](int variable, int row, Lanes offset, Lanes residual) {
        rows.parameter(row + mean_row) += share * offset;
        Lanes& variance = rows.parameter(row + variance_row);
        variance = larger((1.0F - share) * (variance + step * residual * residual), splat(floors[variable]));
        rows.precision(variable) = 1.0F / variance;
    };
#pragma GCC unroll 8
    for (int i = 0; i < inputs; ++i) {
        const int row = input_row(i);
        offsets[i] = sample.point[i] - rows.parameter(row + mean_row);
        const Lanes residual = -regress(rows, row, offsets, i, -offsets[i]);
        gain[i] = residual * rows.precision(i);
        const Lanes correction = step * residual;
#pragma GCC unroll 8
        for (int j = 0; j < i; ++j) {
            const Lanes slope = rows.parameter(row + first_slope_row + j);
            rows.parameter(row + first_slope_row + j) = slope + correction * gain[j];
            gain[j] -= slope * gain[i];
        }
        move(i, row, offsets[i], residual);
        leverage += residual * gain[i];
        step = share / (1.0F + share * leverage);
    }
    for (int j = 0; j < layout.outputs; ++j) {
        const int row = output_row(inputs, j);
        const Lanes offset = sample.target[j] - rows.parameter(row + mean_row);
        const Lanes residual = -regress(rows, row, offsets, inputs, -offset);
        const Lanes correction = step * residual;
#pragma GCC unroll 8
        for (int i = 0; i < inputs; ++i) rows.parameter(row + first_slope_row + i) += correction * gain[i];
        move(inputs + j, row, offset, residual);
    }
    return leverage;
}

}  // namespace
}  // namespace contend
