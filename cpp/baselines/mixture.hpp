// One Gaussian mixture over the whole domain, on the kernels of the competitors (Agostini and Celaya 2010).
// It reports the samples that it cannot explain, and its owner adds Gaussians.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "pool/frame.hpp"
#include "pool/mixtures.hpp"
#include "pool/workspace.hpp"

namespace contend {

// Lengths and densities are in scaled units, where the domain of (x, y) is a unit cube.
class Mixture {
  public:
    struct Settings {
        float forgetting;
        float memory;
        float floor;       // least deviation
        double max_error;  // squared, in the user's units
        double min_density;
    };

    Mixture(Frame frame, Settings settings);

    [[nodiscard]] int inputs() const { return mixtures_.layout().inputs; }
    [[nodiscard]] int size() const { return size_; }

    void predict(const double* x, Workspace& work, double* mean, double* variance) const;
    // The Gaussian with the highest density at x.
    [[nodiscard]] int winner(const double* x) const;
    // One EM step. If the sample was both badly predicted and unlikely, returns its weighted density.
    std::optional<double> learn(const double* x, double y, Workspace& work);
    void add(std::span<const double> centre, std::span<const double> deviations, float weight);

    // The sample count, and then each Gaussian's parameters.
    [[nodiscard]] std::vector<double> state() const;
    void restore(std::span<const double> state);

  private:
    [[nodiscard]] Contest condition(const double* x, Workspace& work) const;
    [[nodiscard]] double log_density(int k, std::span<const float> point) const;
    [[nodiscard]] std::optional<double> density_if_low(std::span<const float> point) const;
    [[nodiscard]] std::vector<float> scaled(const double* x) const;

    const Kernels* kernels_;
    Frame frame_;
    Settings settings_;
    Mixtures mixtures_;
    int size_ = 0;
    std::int64_t samples_ = 0;
};

}  // namespace contend
