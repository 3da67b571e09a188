// The layout of a state: an observation's features, the codes of past actions, and past changes of the
// features, each from the latest back. A change has a coordinate for each line and for each circle's angle.
// Any other feature is held: a setpoint, say, which no action moves.
#pragma once

#include <complex>
#include <vector>

#include "model/actions.hpp"

namespace contend {

// Two features that turn together, as the cosine and sine of one angle in any units.
struct Circle {
    int x;
    int y;
    std::complex<double> centre;
    double aspect;  // y's radius over x's

    [[nodiscard]] std::complex<double> point(const double* features) const {
        return {features[x] - centre.real(), (features[y] - centre.imag()) / aspect};
    }
};

class Encoder {
  public:
    Encoder(Actions actions, int features, std::vector<int> lines, std::vector<Circle> circles,
            int past_actions, int past_changes);

    [[nodiscard]] const Actions& actions() const { return actions_; }
    [[nodiscard]] const std::vector<int>& lines() const { return lines_; }
    [[nodiscard]] int features() const { return features_; }
    [[nodiscard]] int coordinates() const { return static_cast<int>(lines_.size() + circles_.size()); }
    [[nodiscard]] const std::vector<int>& held() const { return held_; }
    [[nodiscard]] int past_changes() const { return past_changes_; }
    [[nodiscard]] int state_size() const { return changes_start() + (past_changes_ * coordinates()); }
    [[nodiscard]] int tangent_size() const { return state_size() - static_cast<int>(circles_.size()); }
    [[nodiscard]] const double* previous_action(const double* state) const {
        return past_actions_ > 0 ? state + features_ : nullptr;
    }

    // The tangent from one state to another: the change, then the differences of the held features and the
    // past.
    void tangent(const double* from, const double* to, double* offsets) const;
    void displace(const double* offsets, double* state) const;

    void change(const double* from, const double* to, double* change) const;
    void move(const double* change, double* features) const;

    // Makes `state` that after an action's code and the features that it led to.
    void advance(const double* code, const double* reached, double* state) const;

    // A running controller keeps a history in the user's terms: past actions, then past features.
    [[nodiscard]] int history_size() const {
        return (past_actions_ * actions_.size()) + (past_changes_ * features_);
    }
    void recall(const double* features, const double* history, double* state) const;
    void remember(const double* features, const double* action, double* history) const;

  private:
    [[nodiscard]] int changes_start() const { return features_ + (past_actions_ * actions_.code_size()); }

    Actions actions_;
    int features_;
    std::vector<int> lines_;  // features that change by addition
    std::vector<Circle> circles_;
    std::vector<int> held_;
    int past_actions_;
    int past_changes_;
};

}  // namespace contend
