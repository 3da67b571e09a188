// A bounded memory of a stream: its latest rows, and an even sample of all the earlier ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace contend {

class History {
  public:
    static constexpr std::int64_t latest_rows = 2048;
    static constexpr std::int64_t earlier_rows = 16'384;

    explicit History(int width) : width_(width) {}

    [[nodiscard]] std::int64_t seen() const { return seen_; }
    void add(std::span<const double> x, std::span<const double> y);
    // Oldest first: up to `earlier` rows from before the latest ones, and up to `latest` of those, evenly
    // spaced.
    [[nodiscard]] std::vector<double> recollect(std::int64_t earlier, std::int64_t latest) const;
    // From all that `recollect` gives.
    void restore(std::int64_t seen, std::span<const double> rows);

  private:
    std::int64_t width_;
    std::int64_t seen_ = 0;
    std::int64_t stride_ = 1;     // between the earlier rows that are kept; a power of two
    std::vector<double> latest_;  // a ring
    std::vector<double> earlier_;
};

}  // namespace contend
