#include "regression/history.hpp"

#include <algorithm>

#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

void History::add(std::span<const double> x, std::span<const double> y) {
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
    std::ranges::copy(y, std::ranges::copy(x, slot).out);
}

std::vector<double> History::recollect(std::int64_t earlier, std::int64_t latest) const {
    std::vector<double> rows;
    const auto take = [&](const std::vector<double>& kept, std::int64_t oldest, std::int64_t most) {
        const std::int64_t size = std::ssize(kept) / width_;
        const std::int64_t count = std::min(size, most);
        for (std::int64_t i = 0; i < count; ++i) {
            const double* row = &kept[(oldest + (i * size / count)) % size * width_];
            rows.insert(rows.end(), row, row + width_);
        }
    };
    take(earlier_, 0, earlier);
    take(latest_, seen_, latest);
    return rows;
}

void History::restore(std::int64_t seen, std::span<const double> rows) {
    require_between("the number of rows seen", seen, 0, 0x1p62);
    require_all_between("a remembered value", rows, -max_magnitude, max_magnitude);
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
