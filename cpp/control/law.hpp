// A linear control law around an anchor state. With z the tangent from the anchor and m its memory,
//
//     u = saturate(gains [1, z] + m),    m' = update [1, z, m, u],    m = initial [1, z] at a start.
//
// Without `update` it has no memory. It is in charge where |region z| <= 1; with no region, everywhere.
#pragma once

#include <numeric>
#include <vector>

#include "model/encoder.hpp"
#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

struct Law {
    std::vector<double> anchor;
    std::vector<double> gains;  // this and the others are matrices in row-major order
    std::vector<double> update;
    std::vector<double> initial;
    std::vector<double> region;

    using Signals = std::array<double, 1 + (3 * max_inputs)>;  // [1, z, m, u]

    void require_shape(const Encoder& encoder) const {
        const std::size_t size = encoder.tangent_size();
        const std::size_t actions = encoder.actions().size();
        require_size("a law's anchor", anchor.size(), encoder.state_size());
        require_size("a law's gains", gains.size(), actions * (1 + size));
        require_size("a law's update", update.size(),
                     has_memory() ? actions * (1 + size + (2 * actions)) : 0);
        require_size("a law's initial memory", initial.size(), has_memory() ? gains.size() : 0);
        require_size("a law's region", region.size(), region.empty() ? 0 : size * size);
        for (const auto* part : {&anchor, &gains, &update, &initial, &region}) {
            require_all_between("a law's entry", *part, -max_magnitude, max_magnitude);
        }
    }

    [[nodiscard]] bool has_memory() const { return !update.empty(); }

    // Writes the action, unless the state is outside the region.
    bool decide(const Encoder& encoder, const double* state, const double* memory, double* action) const {
        const Signals signals = read(encoder, state);
        if (!covers(signals, encoder.tangent_size())) return false;
        multiply(gains, signals.data(), 1 + encoder.tangent_size(), action);
        for (int f = 0; has_memory() && f < encoder.actions().size(); ++f) action[f] += memory[f];
        encoder.actions().saturate(encoder.previous_action(state), action);
        return true;
    }

    void start(const Encoder& encoder, const double* state, double* memory) const {
        if (has_memory()) multiply(initial, read(encoder, state).data(), 1 + encoder.tangent_size(), memory);
    }

    // The memory follows the action that was applied, so saturation cannot wind it up.
    void remember(const Encoder& encoder, const double* state, const double* applied, double* memory) const {
        if (!has_memory()) return;
        const int size = encoder.tangent_size();
        const int actions = encoder.actions().size();
        Signals signals = read(encoder, state);
        if (!covers(signals, size)) {
            multiply(initial, signals.data(), 1 + size, memory);
            return;
        }
        std::copy_n(applied, actions, std::copy_n(memory, actions, signals.begin() + 1 + size));
        multiply(update, signals.data(), 1 + size + (2 * actions), memory);
        for (int f = 0; f < actions; ++f) {  // a wild reading must not leave a lasting mark
            const double span = encoder.actions().factor(f).high - encoder.actions().factor(f).low;
            memory[f] = std::min(max_memory * span, std::max(-max_memory * span, memory[f]));
        }
    }

  private:
    static constexpr double max_memory = 4.0;  // ranges of the action

    [[nodiscard]] Signals read(const Encoder& encoder, const double* state) const {
        Signals signals;
        signals[0] = 1.0;
        encoder.tangent(anchor.data(), state, signals.data() + 1);
        return signals;
    }

    [[nodiscard]] bool covers(const Signals& signals, int size) const {
        if (region.empty()) return true;
        Vector scaled;
        multiply(region, signals.data() + 1, size, scaled.data());
        return std::inner_product(scaled.begin(), scaled.begin() + size, scaled.begin(), 0.0) <= 1.0;
    }

    static void multiply(const std::vector<double>& matrix, const double* vector, int width, double* result) {
        for (auto row = matrix.begin(); row != matrix.end(); row += width) {
            *result++ = std::inner_product(row, row + width, vector, 0.0);
        }
    }
};

}  // namespace contend
