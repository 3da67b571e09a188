// What a regressor keeps around its pool. It shows the pool the inputs through a lens, and corrects the
// pool's estimates by what their errors have shown.
#pragma once

#include <cstdint>
#include <vector>

#include "pool/pool.hpp"
#include "regression/calibration.hpp"
#include "regression/history.hpp"
#include "regression/lens.hpp"
#include "regression/levels.hpp"

namespace contend {

// docs/file-format.md lists the shapes.
struct StreamState {
    std::vector<double> levels;
    std::vector<double> calibration;
    std::vector<double> history;
    std::vector<double> range;
    std::vector<std::int64_t> counters;
};

class Stream {
  public:
    Stream(const Pool& pool, Lens lens);

    [[nodiscard]] int inputs() const { return lens_.inputs(); }
    [[nodiscard]] const Lens& lens() const { return lens_; }
    [[nodiscard]] const std::vector<Calibration>& calibrations() const { return calibrations_; }
    [[nodiscard]] const History& history() const { return history_; }

    // `deviations` may be null.
    void predict(const Pool& pool, const double* x, Workspace& work, double* means, double* deviations) const;
    [[nodiscard]] double support(const Pool& pool, const double* x, Workspace& work) const;
    // Of the pool's mean: a row of slopes for each output.
    void gradient(const Pool& pool, const double* x, Workspace& work, double* slopes) const;

    // Takes note of a row that the pool has just learned, whose verdicts are still in the workspace.
    void note(const Pool& pool, const double* x, const double* y, const Workspace& work);
    // Goes on with what a stream with another lens has learned, but with its own history.
    void adopt(const Stream& other);
    std::int64_t next_tending = 0;

    [[nodiscard]] StreamState state() const;
    void restore(const StreamState& state);

  private:
    [[nodiscard]] double familiarity(const double* x) const;

    Lens lens_;
    std::vector<int> left_out_;
    std::vector<double> low_;  // of each input
    std::vector<double> high_;
    Levels levels_;
    std::vector<Calibration> calibrations_;  // per output
    History history_;
};

}  // namespace contend
