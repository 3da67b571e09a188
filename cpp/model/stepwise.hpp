// Stepwise regression (Efroymson 1960) on the normal equations: terms enter and leave by merit.
#pragma once

#include <span>
#include <vector>

namespace contend {

struct Regression {
    std::span<const double> gram;     // of the candidate terms, square
    std::span<const double> moments;  // of each term with the target
    double total;                     // the target's sum of squares
    std::span<const double> prices;   // the share of the error that a term must remove
    double floor;                     // an error that counts as none
    int most_terms;
};

// A weight for each candidate, 0 for most. The search begins with the terms in `start`.
std::vector<double> select_terms(const Regression& regression, const std::vector<int>& start);

}  // namespace contend
