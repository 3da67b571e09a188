#include "model/actions.hpp"

#include <cmath>
#include <numeric>

#include "pool/checks.hpp"

namespace contend {

Actions::Actions(std::vector<Factor> factors) : factors_(std::move(factors)) {
    require_between("the number of action dimensions", factors_.size(), 1, max_inputs);
    for (const Factor& factor : factors_) {
        require_between("the number of discrete actions", factor.categories, 0, max_inputs);
        require_between("an action's lower bound", factor.low, -1e100, factor.high);
        code_size_ += factor.code_size();
    }
    require_between("the number of inputs that the action takes", code_size_, 0, max_inputs - 1);
}

void Actions::encode(const double* action, double* code) const {
    for (const Factor& factor : factors_) {
        if (factor.categories == 0) *code++ = *action;
        for (int category = 1; category < factor.categories; ++category)
            *code++ = *action == category ? 1.0 : 0.0;
        ++action;
    }
}

void Actions::reachable(const double* previous, double* low, double* high) const {
    for (int f = 0, column = 0; f < size(); column += factors_[f++].code_size()) {
        const Factor& factor = factors_[f];
        const bool limited = previous != nullptr && factor.categories == 0;
        low[f] =
            limited ? std::clamp(previous[column] - factor.max_change, factor.low, factor.high) : factor.low;
        high[f] =
            limited ? std::clamp(previous[column] + factor.max_change, factor.low, factor.high) : factor.high;
    }
}

void Actions::saturate(const double* previous, double* action) const {
    Vector low;
    Vector high;
    reachable(previous, low.data(), high.data());
    // In this order, NaN becomes a number too.
    for (int f = 0; f < size(); ++f) action[f] = std::min(high[f], std::max(low[f], action[f]));
}

void Actions::decode(const double* code, double* action) const {
    for (const Factor& factor : factors_) {
        if (factor.categories == 0) {
            *action++ = *code++;
            continue;
        }
        const double* end = code + factor.code_size();
        const double* best = std::max_element(code, end);
        const bool is_first = best == end || *best <= 1.0 - std::accumulate(code, end, 0.0);
        *action++ = is_first ? 0.0 : static_cast<double>(best - code + 1);
        code = end;
    }
}

void Actions::draw(Random& random, double* action) const {
    for (const Factor& factor : factors_) {
        *action++ = factor.categories == 0 ? std::lerp(factor.low, factor.high,
                                                       std::clamp((2 * random.uniform()) - 0.5, 0.0, 1.0))
                                           : static_cast<double>(random.below(factor.categories));
    }
}

}  // namespace contend
