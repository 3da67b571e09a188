// In a time series, the last row tells what no input does. This regresses each error on the one before and on
// the distance to the last y, so it spans everything from no correction to repeating that y.
#pragma once

#include <algorithm>
#include <cmath>

namespace contend {

struct Persistence {
    double last_y = 0.0;
    double last_error = 0.0;
    double error_weight = 0.0;
    double level_weight = 0.0;
    // Running means of the absolute error, without the correction and with it.
    double plain = 0.0;
    double corrected = 0.0;
    // Running means of products of the last Error, the last Level and the New error.
    double ee = 0.0;
    double el = 0.0;
    double ll = 0.0;
    double en = 0.0;
    double ln = 0.0;

    [[nodiscard]] bool helps() const { return corrected < 0.95 * plain; }
    // The share of the error that the correction leaves.
    [[nodiscard]] double left() const { return corrected / plain; }

    [[nodiscard]] double correction(double mean) const {
        return (error_weight * last_error) + (level_weight * (last_y - mean));
    }

    void follow(double y, double mean) {
        last_y = y;
        last_error = y - mean;
    }

    // When all else has failed.
    void repeat() {
        error_weight = 0.0;
        level_weight = 1.0;
    }

    // Least absolute deviations by reweighting, so that one jump does not rule the fit.
    void learn(double y, double mean, double step) {
        const double error = y - mean;
        const double left = std::abs(error - correction(mean));
        plain += step * (std::abs(error) - plain);
        corrected += step * (left - corrected);
        const double level = last_y - mean;
        const double weight = 1.0 / std::max({left, 0.5 * corrected, 1e-9 * plain, 1e-100});
        const auto add = [&](double& sum, double a, double b) { sum += step * ((a * weight * b) - sum); };
        add(ee, last_error, last_error);
        add(el, last_error, level);
        add(ll, level, level);
        add(en, last_error, error);
        add(ln, level, error);
        // One sweep of coordinate descent a row.
        level_weight = std::clamp((ln - (el * error_weight)) / (ll + 1e-100), 0.0, 1.0);
        error_weight = std::clamp((en - (el * level_weight)) / (ee + 1e-100), 0.0, 1.0 - level_weight);
    }
};

}  // namespace contend
