// How a pool sees a stream's inputs: only those that matter, and a heavy-tailed one on a compressed scale.
// Before that, the code of a category is replaced by the category's effect, which puts like ones side by
// side.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"
#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

class Lens {
  public:
    using Room = std::array<double, max_inputs>;
    using Warp = std::pair<double, double>;  // asinh((x - first) / second), or x itself if second is 0

    using Effects = std::vector<double>;  // by code; empty for a plain number

    // `columns` rise, and there are a warp and effects for every input, seen or not.
    Lens(std::vector<int> columns, std::vector<Warp> warps, std::vector<Effects> effects)
        : columns_(std::move(columns)), warps_(std::move(warps)), effects_(std::move(effects)) {
        require_size("the effects", effects_.size(), warps_.size());
        for (const Effects& own : effects_)
            require_all_between("an effect", own, -max_magnitude, max_magnitude);
        has_effects_ = !std::ranges::all_of(effects_, &Effects::empty);
        require_between("the number of inputs", inputs(), 1, max_inputs);
        int previous = -1;
        for (const int column : columns_) {
            require_between("a column's number", column, previous + 1, inputs() - 1);
            previous = column;
        }
        for (const auto& [centre, scale] : warps_) {
            require_between("the centre of a warp", centre, -max_magnitude, max_magnitude);
            if (scale != 0.0) require_between("its scale", scale, 1 / max_magnitude, 2 * max_magnitude);
        }
        is_clear_ = std::ssize(columns_) == inputs() &&
                    std::ranges::all_of(warps_, std::logical_not{}, &Warp::second);
    }

    [[nodiscard]] int inputs() const { return static_cast<int>(warps_.size()); }
    [[nodiscard]] const std::vector<int>& columns() const { return columns_; }
    [[nodiscard]] const std::vector<Warp>& warps() const { return warps_; }
    [[nodiscard]] const std::vector<Effects>& effects() const { return effects_; }
    [[nodiscard]] bool shows(int input) const { return std::ranges::binary_search(columns_, input); }
    [[nodiscard]] bool is_encoded(int input) const { return has_effects_ && !effects_[input].empty(); }

    // The result may lie in `room`. A category that is new since has no effect.
    [[nodiscard]] const double* encode(const double* x, Room& room) const {
        if (!has_effects_) return x;
        for (int d = 0; d < inputs(); ++d) {
            const bool is_known = x[d] >= 0 && x[d] < static_cast<double>(effects_[d].size());
            const double other = effects_[d].empty() ? x[d] : 0.0;
            room[d] = is_known ? effects_[d][static_cast<std::size_t>(x[d])] : other;
        }
        return room.data();
    }

    // Of encoded inputs. The result may lie in `room`.
    [[nodiscard]] const double* view(const double* x, Room& room) const {
        if (is_clear_) return x;
        std::ranges::transform(columns_, room.begin(), [&](int column) {
            const auto [centre, scale] = warps_[column];
            return scale == 0.0 ? x[column] : std::asinh((x[column] - centre) / scale);
        });
        return room.data();
    }

    // The derivative of an input's view.
    [[nodiscard]] double slope(int input, double value) const {
        const auto [centre, scale] = warps_[input];
        return scale == 0.0 ? 1.0 : 1.0 / std::hypot(value - centre, scale);
    }

  private:
    std::vector<int> columns_;
    std::vector<Warp> warps_;
    std::vector<Effects> effects_;
    bool has_effects_;
    bool is_clear_;
};

}  // namespace contend
