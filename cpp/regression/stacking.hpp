// How far to go from the trend's prediction towards the pool's: least squares on predictions that were made
// before their rows were learned (Breiman 1996).
#pragma once

#include <algorithm>
#include <cstdint>

namespace contend {

struct Stacking {
    double count = 0.0;
    double weight = 1.0;  // of the pool
    // Running means of products of errors.
    double trend_error = 0.0;
    double pool_error = 0.0;
    double joint_error = 0.0;

    [[nodiscard]] double mix(double trend, double pool) const { return trend + (weight * (pool - trend)); }

    // The mean squared error of the mix.
    [[nodiscard]] double error() const {
        const double rest = 1.0 - weight;
        return std::max(
            (rest * rest * trend_error) + (weight * ((weight * pool_error) + (2 * rest * joint_error))), 0.0);
    }

    // The share of the pool's own squared error that is left in the mix.
    [[nodiscard]] double gain() const { return error() < pool_error ? error() / pool_error : 1.0; }

    // Both improve with the rows, so only the latest quarter of them counts.
    void learn(double of_trend, double of_pool, double importance, std::int64_t rows) {
        count = std::min({count + importance, 1.0 + (0.25 * static_cast<double>(rows)), 1000.0});
        const double step = std::min(importance / count, 1.0);
        trend_error += step * ((of_trend * of_trend) - trend_error);
        pool_error += step * ((of_pool * of_pool) - pool_error);
        joint_error += step * ((of_trend * of_pool) - joint_error);
        if (count < 100 || rows % 8 == 0) solve();
    }

    void solve() {
        const double agreement = trend_error - joint_error;
        const double disagreement = agreement + pool_error - joint_error;
        if (agreement <= 0.0 || disagreement <= 0.0) {
            weight = 0.0;
            return;
        }
        // The pool has no say until it helps by about two standard errors: a line stays a line.
        const double best = std::min(agreement / disagreement, 1.0);
        const double saved = best * agreement;
        const double chance = 2 * std::max(trend_error - saved, 0.0) / (count * saved);
        weight = chance < 1.0 ? best * (1.0 - (chance * chance)) : 0.0;
    }
};

}  // namespace contend
