#include "regression/history.hpp"

#include <algorithm>
#include <cmath>

#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

void History::add(std::span<const double> x, std::span<const double> y, double weight) {
    if (seen_ < latest_rows) latest_.resize(latest_.size() + width_);
    double* slot = &latest_[seen_ % latest_rows * width_];
    const std::int64_t leaving = seen_++ - latest_rows;
    if (leaving >= 0 && (leaving & (stride_ - 1)) == 0) {
        if (std::ssize(earlier_) == earlier_rows * width_) {  // drop every other row
            for (std::int64_t row = 1; row < earlier_rows / 2; ++row)
                std::copy_n(&earlier_[2 * row * width_], width_, &earlier_[row * width_]);
            earlier_.resize(earlier_.size() / 2);
            stride_ *= 2;
        }
        earlier_.insert(earlier_.end(), slot, slot + width_);
    }
    *std::ranges::copy(y, std::ranges::copy(x, slot).out).out = weight;
}

std::vector<double> History::recollect(std::int64_t earlier, std::int64_t latest) const {
    std::vector<double> rows;
    visit(earlier, latest, [&](const double* row) { rows.insert(rows.end(), row, row + width_); });
    return rows;
}

void History::restore(std::int64_t seen, std::span<const double> rows, int inputs) {
    require_between("the number of rows seen", seen, 0, 0x1p62);
    for (std::int64_t i = 0; const double value : rows) {
        const std::int64_t column = i++ % width_;
        if (column >= inputs || !std::isnan(value))
            require_between("a remembered value", value, column + 1 < width_ ? -max_magnitude : 1e-30,
                            max_magnitude);
    }
    const std::int64_t latest = std::min(seen, latest_rows);
    std::int64_t stride = 1;
    while (seen - latest > stride * earlier_rows) stride *= 2;
    const std::int64_t earlier = (seen - latest + stride - 1) / stride;
    require_size("the history", rows.size(), (earlier + latest) * width_);
    seen_ = seen;
    stride_ = stride;
    const auto split = rows.begin() + (earlier * width_);
    earlier_.assign(rows.begin(), split);
    latest_.resize(latest * width_);
    std::rotate_copy(split, rows.end() - (seen % latest_rows * width_), rows.end(), latest_.begin());
}

}  // namespace contend
