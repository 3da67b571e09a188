#include "control/controller.hpp"

#include <stdexcept>

namespace contend {

namespace {
constexpr double negligible_discount = 0.01;
constexpr int max_q_steps = 2000;
constexpr int bisections = 8;
}  // namespace

Controller::Controller(std::shared_ptr<const Simulator> simulator, std::optional<Law> law,
                       std::optional<Lookahead> lookahead, std::optional<Function> policy, int foresight)
    : simulator_(std::move(simulator)),
      law_(std::move(law)),
      lookahead_(std::move(lookahead)),
      policy_(std::move(policy)),
      foresight_(simulator_->task().limits.empty() ? 0 : foresight) {
    require_between("the foresight", foresight, 0, 1000);
    if (law_) law_->require_shape(encoder());
    if (policy_) policy_->require_shape(encoder().state_size(), encoder().actions().code_size());
    if (lookahead_) {
        lookahead_->values.require_shape(encoder().state_size(), 1);
        require_between("the action repeat", lookahead_->repeat, 1, 1000);
        require_between("a search's points", lookahead_->effort.points, 3, Effort::max_points);
        require_between("a search's passes", lookahead_->effort.passes, 1, 100);
    }
    if (!lookahead_ && !policy_ && !(law_ && law_->region.empty())) {
        throw std::invalid_argument("the controller must have an action for every state");
    }
}

void Controller::start(const double* state, double* memory) const {
    if (law_) law_->start(encoder(), state, memory);
}

void Controller::remember(const double* state, const double* applied, double* memory) const {
    if (law_) law_->remember(encoder(), state, applied, memory);
}

std::optional<double> Controller::decide(const double* state, const double* memory, double* action,
                                         Workspace& work) const {
    std::optional<double> q;
    if (!law_ || !law_->decide(encoder(), state, memory, action)) {
        if (policy_) {
            Vector code;
            policy_->predict(state, work, code.data());
            encoder().actions().decode(code.data(), action);
            encoder().actions().saturate(encoder().previous_action(state), action);
        } else if (lookahead_) {
            q = lookahead_->decide(*simulator_, state, action, work);
        }
    }
    guard(state, memory, action, work);
    return q;
}

double Controller::q(const double* start, const double* memory, const double* action, Workspace& work) const {
    Vector next;
    if (lookahead_ && !policy_ && !(law_ && law_->decide(encoder(), start, memory, next.data()))) {
        return lookahead_->q(*simulator_, start, action, work);
    }
    Vector state;
    Vector kept;
    std::copy_n(start, encoder().state_size(), state.begin());
    std::copy_n(memory, memory_size(), kept.begin());
    std::copy_n(action, encoder().actions().size(), next.begin());
    const double gamma = simulator_->task().gamma;
    Stretch ahead;
    Outcome last{};
    for (int step = 0; step < max_q_steps && ahead.discount > negligible_discount; ++step) {
        remember(state.data(), next.data(), kept.data());
        last = simulator_->step(state.data(), next.data(), work);
        ahead.add(last, gamma);
        if (const auto value = decide(state.data(), kept.data(), next.data(), work))
            return ahead.before(*value);
    }
    return ahead.before(last.reward / (1.0 - (gamma * last.survival)));  // as if it stayed there
}

double Controller::trespass(const double* start, const double* memory, const double* first,
                            const double* backup, Workspace& work) const {
    const int size = encoder().actions().size();
    Vector state;
    Vector kept;
    Vector action;
    Step step;
    std::copy_n(start, encoder().state_size(), state.begin());
    std::copy_n(memory, memory_size(), kept.begin());
    std::copy_n(first, size, action.begin());
    double sum = 0.0;
    for (int ahead = 0; ahead < foresight_; ++ahead) {
        encoder().actions().saturate(encoder().previous_action(state.data()), action.data());
        remember(state.data(), action.data(), kept.data());
        simulator_->dynamics().step(state.data(), action.data(), step, work);
        sum += simulator_->task().trespass(state.data());
        if (simulator_->dynamics().straying(state.data()) > 0.0 && sum == 0.0 && backup != nullptr) break;
        if (backup != nullptr) {
            std::copy_n(backup, size, action.begin());
        } else if (!law_ || !law_->decide(encoder(), state.data(), kept.data(), action.data())) {
            return infinity;
        }
    }
    return sum;
}

// A predictive safety filter (Wabersich and Zeilinger 2021), whose backups are the law and constant actions.
void Controller::guard(const double* state, const double* memory, double* action, Workspace& work) const {
    if (foresight_ == 0) return;
    const Actions& actions = encoder().actions();
    const auto risk = [&](const double* first, const double* brake) {
        const double by_law = law_ ? trespass(state, memory, first, nullptr, work) : infinity;
        return by_law == 0.0 ? 0.0 : std::min(by_law, trespass(state, memory, first, brake, work));
    };
    if (risk(action, action) == 0.0) return;

    Vector brake;
    const auto safety = [&](const double* candidate) {
        return -trespass(state, memory, candidate, candidate, work);
    };
    Search(actions, nullptr, {.points = 3, .passes = 1}, safety).maximise(brake.data());
    const double least = risk(brake.data(), brake.data());
    if (risk(action, brake.data()) <= least) return;

    Vector safe = brake;
    for (int halving = 0; halving < bisections; ++halving) {
        Vector between;
        for (int f = 0; f < actions.size(); ++f) {
            between[f] = actions.factor(f).categories == 0 ? 0.5 * (safe[f] + action[f]) : safe[f];
        }
        std::copy_n(between.begin(), actions.size(),
                    risk(between.data(), brake.data()) <= least ? safe.data() : action);
    }
    std::copy_n(safe.begin(), actions.size(), action);
    actions.saturate(encoder().previous_action(state), action);
}

}  // namespace contend
