// Runs a controller in its simulator, to judge it and to give its value function targets.
#pragma once

#include <vector>

#include "control/controller.hpp"

namespace contend {

struct RolloutSettings {
    int decisions;      // at most
    int repeat;         // steps to a decision. An action found by looking ahead is kept for all of them
    double randomness;  // the share of random decisions
    double trace;       // lambda
};

struct Rollout {
    Stretch whole;
    double movement = 0.0;  // of the actuator over the second half, in ranges
    Vector end;
};

// States with their lambda-returns, if the controller has values.
struct Targets {
    std::vector<double> states;
    std::vector<double> returns;
};

Rollout roll_out(const Controller& controller, const double* start, const RolloutSettings& settings,
                 Disturbance& disturbance, Workspace& work, Targets& targets);

}  // namespace contend
