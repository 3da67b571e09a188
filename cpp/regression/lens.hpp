// How a pool sees a stream's inputs: only those that matter, and a heavy-tailed one on a compressed scale.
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

    // `columns` rise, and there is a warp for every input, seen or not.
    Lens(std::vector<int> columns, std::vector<Warp> warps)
        : columns_(std::move(columns)), warps_(std::move(warps)) {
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

    // The result may lie in `room`.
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
    bool is_clear_;
};

}  // namespace contend
