// What a regressor keeps around its pool. It shows the pool only the inputs that matter, and corrects the
// pool's estimates by what their errors have shown.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pool/pool.hpp"
#include "regression/calibration.hpp"
#include "regression/history.hpp"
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
    using Inputs = std::array<double, max_inputs>;

    // `columns` are those of the `inputs` that the pool reads, in rising order.
    Stream(const Pool& pool, int inputs, std::vector<int> columns);

    [[nodiscard]] int inputs() const { return static_cast<int>(low_.size()); }
    [[nodiscard]] const std::vector<int>& columns() const { return columns_; }
    [[nodiscard]] const std::vector<Calibration>& calibrations() const { return calibrations_; }
    [[nodiscard]] const History& history() const { return history_; }

    // The pool's share of x; it may lie in `room`.
    [[nodiscard]] const double* narrow(const double* x, Inputs& room) const;
    // `deviations` may be null.
    void predict(const Pool& pool, const double* x, Workspace& work, double* means, double* deviations) const;
    [[nodiscard]] double support(const Pool& pool, const double* x, Workspace& work) const;
    // Of the pool's mean: a row of slopes for each output.
    void gradient(const Pool& pool, const double* x, Workspace& work, double* slopes) const;

    // Takes note of a row that the pool has just learned, whose verdicts are still in the workspace.
    void note(const Pool& pool, const double* x, const double* y, const Workspace& work);
    // Goes on with what a stream on other columns has learned, but with its own history.
    void adopt(const Stream& other);
    std::int64_t next_tending = 0;

    [[nodiscard]] StreamState state() const;
    void restore(const StreamState& state);

  private:
    [[nodiscard]] double familiarity(const double* x) const;

    std::vector<int> columns_;
    std::vector<int> left_out_;
    std::vector<double> low_;  // of each input
    std::vector<double> high_;
    Levels levels_;
    std::vector<Calibration> calibrations_;  // per output
    History history_;
};

}  // namespace contend
