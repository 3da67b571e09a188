// Maps a state to an action: by a linear law inside its region, and elsewhere by looking ahead or by a
// learned function. It never changes, so any number of threads may use one.
#pragma once

#include <memory>
#include <optional>

#include "control/law.hpp"
#include "control/lookahead.hpp"

namespace contend {

class Controller {
  public:
    // `foresight` is how many steps ahead the task's limits are watched; 0 for none.
    Controller(std::shared_ptr<const Simulator> simulator, std::optional<Law> law,
               std::optional<Lookahead> lookahead, std::optional<Function> policy, int foresight);

    [[nodiscard]] const Simulator& simulator() const { return *simulator_; }
    [[nodiscard]] const Encoder& encoder() const { return simulator_->encoder(); }
    [[nodiscard]] const Lookahead* lookahead() const { return lookahead_ ? &*lookahead_ : nullptr; }
    [[nodiscard]] int memory_size() const {
        return law_ && law_->has_memory() ? encoder().actions().size() : 0;
    }

    void start(const double* state, double* memory) const;
    void remember(const double* state, const double* applied, double* memory) const;

    // Writes the action. Returns its Q if it was found by looking ahead.
    std::optional<double> decide(const double* state, const double* memory, double* action,
                                 Workspace& work) const;

    // Changes an action as little as lets the plant stay within the limits.
    void guard(const double* state, const double* memory, double* action, Workspace& work) const;

    // Where it looks ahead, by that. Elsewhere, the action is taken once and the controller follows in the
    // model.
    [[nodiscard]] double q(const double* start, const double* memory, const double* action,
                           Workspace& work) const;

  private:
    // Over the steps of foresight: one action, and then the backup for good, or the law if that is null.
    [[nodiscard]] double trespass(const double* start, const double* memory, const double* first,
                                  const double* backup, Workspace& work) const;

    std::shared_ptr<const Simulator> simulator_;
    std::optional<Law> law_;
    std::optional<Lookahead> lookahead_;
    std::optional<Function> policy_;  // of the action's code
    int foresight_;
};

}  // namespace contend
