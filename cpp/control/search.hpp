// Finds the best action by searches along lines, so that the cost is linear in the number of its factors.
#pragma once

#include <cmath>
#include <utility>

#include "index/box.hpp"
#include "model/actions.hpp"

namespace contend {

struct Effort {
    static constexpr int max_points = 65;

    int points;  // on a line, from end to end
    int passes;  // over the factors
};

template <class Worth>
class Search {
  public:
    // `previous` is the code of the last action, or null if any may follow it.
    Search(const Actions& actions, const double* previous, Effort effort, Worth worth)
        : actions_(&actions), effort_(effort), worth_(std::move(worth)) {
        actions.reachable(previous, low_.data(), high_.data());
    }

    void maximise(double* action) {
        for (int f = 0; f < size(); ++f) best_[f] = is_continuous(f) ? 0.5 * (low_[f] + high_[f]) : 0.0;
        best_worth_ = worth_(best_.data());
        for (int pass = 0; pass < effort_.passes; ++pass) {
            Vector before;
            std::copy_n(best_.begin(), size(), before.begin());
            for (int f = 0; f < size(); ++f) along_factor(f, pass == 0);
            if (pass > 0) along_ridge(before);
        }
        std::copy_n(best_.begin(), size(), action);
    }

  private:
    [[nodiscard]] int size() const { return actions_->size(); }
    [[nodiscard]] bool is_continuous(int f) const { return actions_->factor(f).categories == 0; }

    double attempt(const Vector& action) {
        const double worth = worth_(action.data());
        if (worth > best_worth_) {
            best_worth_ = worth;
            std::copy_n(action.begin(), size(), best_.begin());
        }
        return worth;
    }

    void along_factor(int f, bool from_middle) {
        Vector action;
        std::copy_n(best_.begin(), size(), action.begin());
        const double known = best_worth_;
        const double present = action[f];
        const auto at = [&](double value) {
            action[f] = value;
            return attempt(action);
        };
        for (int category = 0; category < actions_->factor(f).categories; ++category) {
            if (category != present) at(category);
        }
        if (!is_continuous(f) || low_[f] >= high_[f]) return;
        along(
            [&](double t) { return from_middle && t == 0.5 ? known : at(std::lerp(low_[f], high_[f], t)); });
    }

    // Coupled factors zigzag up a ridge, and a pass's net move points along it (Powell 1964).
    void along_ridge(const Vector& before) {
        Vector origin;
        Vector direction;
        double back = -infinity;
        double forth = infinity;
        for (int f = 0; f < size(); ++f) {
            origin[f] = best_[f];
            direction[f] = is_continuous(f) ? best_[f] - before[f] : 0.0;
            if (direction[f] == 0.0) continue;
            const double to_low = (low_[f] - origin[f]) / direction[f];
            const double to_high = (high_[f] - origin[f]) / direction[f];
            back = std::max(back, std::min(to_low, to_high));
            forth = std::min(forth, std::max(to_low, to_high));
        }
        if (!std::isfinite(forth - back)) return;
        along([&](double t) {
            Vector action;
            for (int f = 0; f < size(); ++f) {
                action[f] =
                    std::clamp(origin[f] + (std::lerp(back, forth, t) * direction[f]), low_[f], high_[f]);
            }
            return attempt(action);
        });
    }

    // Over [0, 1]: a grid, half its spacing around the best point, and the vertex of a parabola.
    template <class At>
    void along(At at) const {
        const int last = effort_.points - 1;
        std::array<double, Effort::max_points> grid;
        for (int i = 0; i <= last; ++i) grid[i] = at(static_cast<double>(i) / last);
        const int top =
            static_cast<int>(std::max_element(grid.begin(), grid.begin() + last + 1) - grid.begin());
        const double half = 0.5 / last;
        double centre = 2 * half * top;
        std::array<double, 3> worth;
        if (0 < top && top < last) {
            worth = {at(centre - half), grid[top], at(centre + half)};
        } else {
            const int left = std::max(top - 1, 0);
            centre = half * ((2 * left) + 1);
            worth = {grid[left], at(centre), grid[left + 1]};
        }
        const double curvature = (2 * worth[1]) - worth[0] - worth[2];
        if (!(curvature > 0.0)) return;
        const double vertex = centre + (0.5 * half * (worth[2] - worth[0]) / curvature);
        if (0.0 < vertex && vertex < 1.0) at(vertex);
    }

    const Actions* actions_;
    Effort effort_;
    Worth worth_;
    Vector low_;
    Vector high_;
    Vector best_;
    double best_worth_ = 0.0;
};

}  // namespace contend
