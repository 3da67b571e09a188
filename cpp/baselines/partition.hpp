// Variable resolution: a tree of cells that halve the domain, each with a running mean and variance of y.
// It reports the cells that are too coarse, and its owner splits them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pool/frame.hpp"
#include "pool/workspace.hpp"

namespace contend {

class Partition {
  public:
    struct Settings {
        double forgetting;  // a cell's step size is 1 / (forgetting * n + memory)
        double memory;
        double maturity;  // samples that a cell needs before it may split
        double max_variance;
    };

    // `frame` holds the inputs only.
    Partition(Frame frame, Settings settings, double mean, double variance);

    [[nodiscard]] int inputs() const { return static_cast<int>(frame_.low().size()); }
    [[nodiscard]] int size() const { return static_cast<int>(cells_.size() + 1) / 2; }

    void predict(const double* x, Workspace& work, double* mean, double* variance) const;
    // The cell that holds x, or that is nearest to it.
    [[nodiscard]] int winner(const double* x) const;
    // Returns the cell of x if it is mature and its variance too large.
    std::optional<int> learn(const double* x, double y, Workspace& work);
    // Halves the widest side, in shares of the domain. Both halves start with the cell's estimates.
    void split(int cell);

    // The four numbers of each cell.
    [[nodiscard]] std::vector<double> state() const;
    void restore(std::span<const double> state);

  private:
    struct Cell {
        int lower_half;  // the upper one follows it; 0 if the cell is whole
        double samples;
        double mean;
        double variance;
    };

    Frame frame_;
    Settings settings_;
    std::vector<Cell> cells_;
};

}  // namespace contend
