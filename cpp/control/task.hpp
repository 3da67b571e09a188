// What a step is worth, and whether the episode goes on after it.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "model/dynamics.hpp"

namespace contend {

struct Outcome {
    double reward;
    double survival;  // a probability
};

// A user's limit on a feature, drawn in by a margin.
struct Limit {
    int feature;
    Interval allowed;
    double margin;
};

struct Task {
    Function reward;
    std::optional<Function> final_reward;  // absent until an episode has terminated
    std::optional<Function> ending_odds;   // the log-odds of terminating inside the bounds
    std::vector<Interval> termination_bounds;
    std::vector<Limit> limits;
    Interval rewards;
    Interval final_rewards;
    Interval values;
    double gamma;

    // How far the features are beyond what the limits allow, in margins.
    [[nodiscard]] double trespass(const double* features) const {
        double sum = 0.0;
        for (const Limit& limit : limits) sum += limit.allowed.excess(features[limit.feature]) / limit.margin;
        return sum;
    }

    // `lost` is the share of the future that counts as the worst outcome.
    [[nodiscard]] Outcome judge(const Step& step, const double* reached, double lost, Workspace& work) const {
        const double paid = rewards.nearest(reward.predict_one(step.data(), work));
        const Outcome usual{.reward = paid + (lost * values.low), .survival = 1.0 - lost};
        if (!final_reward) return usual;
        const double ending = chance_of_ending(step, reached, work);
        if (ending == 0.0) return usual;
        const double last = final_rewards.nearest(final_reward->predict_one(step.data(), work));
        return {.reward = std::lerp(usual.reward, last, ending), .survival = usual.survival * (1.0 - ending)};
    }

    [[nodiscard]] double chance_of_ending(const Step& step, const double* reached, Workspace& work) const {
        for (const Interval& bounds : termination_bounds) {
            if (bounds.excess(*reached++) > 0.0) return 1.0;
        }
        const double log_odds = ending_odds ? ending_odds->predict_one(step.data(), work) : -infinity;
        return log_odds > -7.0 ? 1.0 / (1.0 + std::exp(-log_odds)) : 0.0;
    }
};

}  // namespace contend
