// Notices a lasting rise of the error that is too mild for the pool's own alarm.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace contend {

struct Health {
    static constexpr std::int64_t memory = 200;  // rows

    double latest = 0.0;  // mean absolute error
    double least = 0.0;   // the lowest of that, creeping up so that one lucky spell does not count

    [[nodiscard]] bool is_poor() const { return latest > 1.4 * least; }

    void learn(double error, double step, std::int64_t rows) {
        latest += step * (std::abs(error) - latest);
        least = rows < 2 * memory ? latest : std::min(latest, 1.0003 * least);
    }
};

}  // namespace contend
