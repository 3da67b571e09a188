// A bounded memory of a stream: its latest rows, and an even sample of all the earlier ones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace contend {

class History {
  public:
    static constexpr std::int64_t latest_rows = 2048;
    static constexpr std::int64_t earlier_rows = 16'384;

    explicit History(int width) : width_(width) {}

    [[nodiscard]] std::int64_t seen() const { return seen_; }
    void add(std::span<const double> x, std::span<const double> y, double weight);
    // Oldest first: up to `earlier` rows from before the latest ones, and up to `latest` of those, evenly
    // spaced.
    template <class Visit>
    void visit(std::int64_t earlier, std::int64_t latest, Visit visit) const {
        const auto take = [&](const std::vector<double>& kept, std::int64_t oldest, std::int64_t most) {
            const std::int64_t size = std::ssize(kept) / width_;
            const std::int64_t count = std::min(size, most);
            if (count <= 0) return;
            // Row i is oldest + i * size / count, without a division for each.
            const auto [whole, part] = std::pair(size / count, size % count);
            for (std::int64_t i = 0, row = oldest % size, rest = 0; i < count; ++i) {
                visit(&kept[row * width_]);
                row += whole + ((rest += part) >= count ? 1 : 0);
                rest -= rest >= count ? count : 0;
                row -= row >= size ? size : 0;
            }
        };
        take(earlier_, 0, earlier);
        take(latest_, seen_, latest);
    }
    // The same rows, copied.
    [[nodiscard]] std::vector<double> recollect(std::int64_t earlier, std::int64_t latest) const;
    // From all that `recollect` gives. Only inputs may be NaN.
    void restore(std::int64_t seen, std::span<const double> rows, int inputs);

  private:
    std::int64_t width_;
    std::int64_t seen_ = 0;
    std::int64_t stride_ = 1;     // between the earlier rows that are kept; a power of two
    std::vector<double> latest_;  // a ring
    std::vector<double> earlier_;
};

}  // namespace contend
