// Missing inputs. The remembered rows that are most like a row in what it has lend it what it lacks, which
// gives a sample from the distribution of the missing inputs given the others.
#pragma once

#include <span>
#include <vector>

#include "regression/history.hpp"

namespace contend {

class Gaps {
  public:
    static constexpr int draws = 16;

    explicit Gaps(int inputs);

    [[nodiscard]] bool are_in(const double* x) const;
    // Writes up to `draws` complete rows, and returns how many. Rows are alike if they are near in units of
    // `scales`, one for each input.
    int draw(const double* x, const History& history, const double* scales, double* rows) const;
    // Returns whether earlier rows were filled in with a 0 for an input that has now turned out to vary.
    bool learn(const double* x);

    // The lowest value of each input, the highest, and 1 if it was ever missing.
    [[nodiscard]] const std::vector<double>& state() const { return state_; }
    void restore(std::span<const double> state);

  private:
    [[nodiscard]] bool varies(int input) const { return state_[input] < state_[inputs_ + input]; }

    int inputs_;
    std::vector<double> state_;
};

}  // namespace contend
