#include "regression/gaps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

namespace {

constexpr double unknown_gap = 2;  // squared scales, between a value and a lender's missing one

using Lenders = std::vector<std::pair<double, const double*>>;  // each row after its distance

// The nearest of those that have this input, in order.
void find_nearest(const Lenders& lenders, int input, Lenders& nearest) {
    const auto is_nearer = [](const auto& a, const auto& b) { return a.first < b.first; };
    for (const auto& lender : lenders) {
        const bool is_full = std::ssize(nearest) == Gaps::draws;
        if ((is_full && !is_nearer(lender, nearest.back())) || std::isnan(lender.second[input])) continue;
        if (is_full) nearest.pop_back();
        nearest.insert(std::ranges::upper_bound(nearest, lender, is_nearer), lender);
    }
}

}  // namespace

Gaps::Gaps(int inputs) : inputs_(inputs), state_(std::size_t{3} * inputs) {
    std::fill_n(state_.begin(), inputs, max_magnitude);
    std::fill_n(state_.begin() + inputs, inputs, -max_magnitude);
}

bool Gaps::are_in(const double* x) const {
    return std::any_of(x, x + inputs_, [](double value) { return std::isnan(value); });
}

int Gaps::draw(const double* x, const History& history, const double* scales, double* rows) const {
    // An input with only one value is a flag, as in one-hot features: what it tells is that it is there.
    bool needs_lenders = false;
    for (int d = 0; d < inputs_; ++d) {
        rows[d] = std::isnan(x[d]) ? 0.0 : x[d];
        needs_lenders |= std::isnan(x[d]) && varies(d);
    }
    if (!needs_lenders) return 1;

    thread_local Lenders lenders;
    thread_local Lenders nearest;
    std::vector<std::pair<int, double>> known;
    for (int d = 0; d < inputs_; ++d) {
        if (!std::isnan(x[d]) && scales[d] > 0.0) known.emplace_back(d, 1.0 / scales[d]);
    }
    lenders.clear();
    history.visit(History::earlier_rows / 2, History::latest_rows, [&](const double* row) {
        double distance = 0.0;
        for (const auto& [d, inverse] : known) {
            const double gap = (row[d] - x[d]) * inverse;
            distance += std::isnan(gap) ? unknown_gap : gap * gap;
        }
        lenders.emplace_back(distance, row);
    });
    for (int d = 0; d < inputs_; ++d) {
        nearest.clear();
        double value = rows[d];
        if (std::isnan(x[d]) && varies(d)) {
            value = 0.5 * (state_[d] + state_[inputs_ + d]);
            find_nearest(lenders, d, nearest);
        }
        for (int k = 0; k < draws; ++k)
            rows[(k * inputs_) + d] = nearest.empty() ? value : nearest[k % nearest.size()].second[d];
    }
    return draws;
}

bool Gaps::learn(const double* x) {
    bool was_wrong = false;
    for (int d = 0; d < inputs_; ++d) {
        double& low = state_[d];
        double& high = state_[inputs_ + d];
        double& was_missing = state_[(2 * inputs_) + d];
        if (low <= x[d] && x[d] <= high) continue;
        if (std::isnan(x[d])) {
            was_missing = 1.0;
            continue;
        }
        was_wrong = was_wrong || (low == high && was_missing != 0.0);
        low = std::min(low, x[d]);
        high = std::max(high, x[d]);
    }
    return was_wrong;
}

void Gaps::restore(std::span<const double> state) {
    require_size("the gaps", state.size(), state_.size());
    require_all_between("an end of a range", state, -max_magnitude, max_magnitude);
    state_.assign(state.begin(), state.end());
}

}  // namespace contend
