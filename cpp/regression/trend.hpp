// The broad shape of a stream: recursive least squares on the inputs, and on any curved terms that its owner
// has chosen. It needs far fewer rows than a pool, and carries on where the data ends.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace contend {

inline constexpr int max_curved_terms = 64;

// A factor of a curved term. It rises from 0 where its input is at `start` to 1 at `end`, and stays there.
struct Ramp {
    int term;
    int input;
    double start;
    double end;
};

class RunningTrend {
  public:
    // The ramps' terms count up from 0.
    RunningTrend(int inputs, int outputs, std::vector<Ramp> ramps = {});

    [[nodiscard]] const std::vector<Ramp>& ramps() const { return ramps_; }
    // Of the straight line that fits an output best: its slopes, and the variance that it leaves.
    [[nodiscard]] const double* line(int output) const { return &fit_[(output * fit_size()) + 1 + terms_]; }
    [[nodiscard]] double line_variance(int output) const { return line(output)[inputs_]; }

    [[nodiscard]] double deviation(int input) const {
        return std::sqrt(product(input, input) / std::max(moments_[0], 1.0));
    }

    void predict(const double* x, double* values) const;
    void gradient(const double* x, int output, double* slopes) const;

    void add(const double* x, const double* y, double weight);
    // The same, and solves whenever the rows have grown by a few percent.
    void learn(const double* x, const double* y, double weight);
    // Keeps the fit, but only this share of the rows behind it.
    void fade(double kept);
    void solve();

    [[nodiscard]] const std::vector<double>& moments() const { return moments_; }
    [[nodiscard]] const std::vector<double>& fit() const { return fit_; }
    void restore(std::span<const double> moments, std::span<const double> fit);

  private:
    [[nodiscard]] std::ptrdiff_t fit_size() const { return 2 + terms_ + inputs_; }
    [[nodiscard]] int variables() const { return terms_ + outputs_; }
    [[nodiscard]] double mean(int variable) const { return moments_[2 + variable]; }
    [[nodiscard]] double product(int later, int earlier) const {
        return moments_[2 + variables() + (later * (later + 1) / 2) + earlier];
    }
    void expand(const double* x, double* terms) const;
    double regress(int output, int terms, double ridge, double* weights) const;
    double regress(int output, int terms, double* weights) const;

    int inputs_;
    int outputs_;
    int terms_;  // the inputs come first
    std::vector<Ramp> ramps_;
    // The rows' total weight; that at which to solve next; the mean of each term and output; and the lower
    // triangle of their summed products about those means.
    std::vector<double> moments_;
    // For each output: the intercept, the terms' weights, the line's slopes and the variance that it leaves.
    std::vector<double> fit_;
};

}  // namespace contend
