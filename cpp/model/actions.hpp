// An action is a vector of factors: a number in an interval, or the index of a category. Approximators
// see its code, in which each category but the first has an indicator, so that no order is implied.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/kernels.hpp"
#include "pool/random.hpp"

namespace contend {

using Vector = std::array<double, max_inputs>;  // a state, an action or both, without allocation

struct Factor {
    int categories;  // 0 for a continuous factor
    double low;
    double high;
    double max_change;  // per step

    [[nodiscard]] int code_size() const { return categories == 0 ? 1 : categories - 1; }
};

class Actions {
  public:
    explicit Actions(std::vector<Factor> factors);

    [[nodiscard]] int size() const { return static_cast<int>(factors_.size()); }
    [[nodiscard]] int code_size() const { return code_size_; }
    [[nodiscard]] const Factor& factor(int index) const { return factors_[index]; }
    void encode(const double* action, double* code) const;

    // The nearest action to any code: of categories, the one with the highest indicator.
    void decode(const double* code, double* action) const;

    // The interval that each factor can reach in one step. `previous` is the code of the last action, or
    // null if any may follow it.
    void reachable(const double* previous, double* low, double* high) const;
    void saturate(const double* previous, double* action) const;

    // Half of the continuous values lie at a bound, which excites a plant the most.
    void draw(Random& random, double* action) const;

  private:
    std::vector<Factor> factors_;
    int code_size_ = 0;
};

}  // namespace contend
