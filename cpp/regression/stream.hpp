// What a regressor keeps around its pool. It shows the pool the inputs through a lens, lets a trend compete
// with it, and corrects their estimate by what its errors have shown.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "pool/pool.hpp"
#include "regression/calibration.hpp"
#include "regression/gaps.hpp"
#include "regression/health.hpp"
#include "regression/history.hpp"
#include "regression/lens.hpp"
#include "regression/levels.hpp"
#include "regression/persistence.hpp"
#include "regression/stacking.hpp"
#include "regression/trend.hpp"

namespace contend {

// docs/file-format.md lists the shapes.
struct StreamState {
    std::vector<double> levels;
    std::vector<double> calibration;
    std::vector<double> stacking;
    std::vector<double> persistence;
    std::vector<double> health;
    std::vector<double> tails;
    std::vector<double> trend_moments;
    std::vector<double> trend_fit;
    std::vector<double> gaps;
    std::vector<double> history;
    std::vector<double> range;
    std::vector<double> motion;
    std::vector<double> weights;
    std::vector<std::int64_t> counters;
};

// What the pool and the trend say of one output, in the user's units.
struct Opinion {
    double pool;
    double trend;
    double variance;  // the pool's
    double prior;     // y's own variance
    double sparsity;  // how many times the pool's variance may be too low, for want of samples
    double unknown;   // the variance that missing inputs, and those beyond their range, add

    [[nodiscard]] float unexplained() const { return static_cast<float>(variance / prior); }
};

// A row on its way in.
struct Lesson {
    const double* x;
    const double* y;
    Lens::Room filled;  // x without its gaps
    Lens::Room encoded;
    Lens::Room viewed;
    const double* inputs;  // what the trend reads
    const double* seen;    // what the pool reads
    Contest contest;       // there
    std::array<Opinion, max_outputs> opinions;
    std::array<double, max_outputs> means;
    std::array<double, max_outputs> deviations;  // before calibration
};

// A value far from all that is known: its column among the inputs and outputs, and how far it is.
struct Suspicion {
    int column;
    double offset;
};

class Stream {
  public:
    static constexpr std::int64_t unguarded_rows = 16;

    Stream(const Pool& pool, Lens lens, std::vector<Ramp> ramps);

    [[nodiscard]] int inputs() const { return lens_.inputs(); }
    [[nodiscard]] int outputs() const { return static_cast<int>(outputs_.size()); }
    [[nodiscard]] const Lens& lens() const { return lens_; }
    [[nodiscard]] const RunningTrend& trend() const { return trend_; }
    [[nodiscard]] const History& history() const { return history_; }
    [[nodiscard]] const Calibration& calibration(int output) const { return outputs_[output].calibration; }
    [[nodiscard]] const Health& health(int output) const { return outputs_[output].health; }
    [[nodiscard]] bool is_poor() const;

    // Queries (stream_queries.cpp). Inputs may be NaN, and `deviations` null.
    void predict(const Pool& pool, const double* x, Workspace& work, double* means, double* deviations) const;
    [[nodiscard]] double support(const Pool& pool, const double* x, Workspace& work) const;
    // A row of slopes for each output.
    void gradient(const Pool& pool, const double* x, Workspace& work, double* slopes) const;
    // Predicts the lesson's row, and fills its gaps with the draw that explains y best.
    void prepare(const Pool& pool, Lesson& lesson, Workspace& work) const;

    // Learning (stream.cpp).
    [[nodiscard]] std::optional<Suspicion> suspect(const Lesson& lesson) const;
    // A suspect row is not learned, but the next prediction of a time series may follow it.
    void pass_over(const Pool& pool, const Lesson& lesson);
    // A weight over the mean of all so far.
    double relative(double weight);
    // Takes note of a prepared row. `is_next`: it came right after the last one.
    void note(const Lesson& lesson, double weight, bool is_next);
    // Goes on with what another stream has learned, but with its own history. One that had its rows out of
    // order has learned nothing of how they follow each other.
    void adopt(const Stream& other);
    // These rows become the history.
    void forget_all_but(std::span<const double> rows);
    void adopt(RunningTrend trend);
    void fade(double kept) { trend_.fade(kept); }
    // Takes the latest errors for the usual ones.
    void accept_errors();
    // Pool or trend has changed, so the errors that they made tell nothing more of their shares.
    void reopen_stacking();
    std::int64_t next_tending = 0;
    bool has_woken_input = false;  // one that was left out or filled in as a constant has begun to vary

    [[nodiscard]] StreamState state() const;
    void restore(const StreamState& state);

  private:
    struct Output {
        Calibration calibration;
        Stacking stacking;
        Persistence persistence;
        Health health;
        double tail = 0.0;  // the largest recent error that was learned, in deviations
    };

    using Draws = std::array<double, std::size_t{Gaps::draws} * max_inputs>;

    int draw(const double* x, Draws& rows) const;
    // Calls visit(row, share) for x itself, or for each draw if it has gaps.
    template <class Visit>
    void for_completions(const double* x, Visit visit) const;
    void consult(const Pool& pool, const double* x, Workspace& work, Lesson& lesson) const;
    void marginalise(const Pool& pool, Workspace& work, Lesson& lesson) const;
    [[nodiscard]] bool extrapolates(int output, double variance) const;
    [[nodiscard]] double variance_of(int output, const Opinion& opinion, double scale) const;
    [[nodiscard]] double calibrated_variance(int output, const Opinion& opinion) const;
    [[nodiscard]] double familiarity(const double* inputs) const;
    [[nodiscard]] double nearness_to_last(const double* x) const;
    void follow(const Lesson& lesson);

    Lens lens_;
    std::vector<double> low_;  // of each input, as the trend reads it
    std::vector<double> high_;
    std::vector<double> last_;   // x
    std::vector<double> steps_;  // the mean squared change of each input from row to row
    RunningTrend trend_;
    Levels levels_;
    std::vector<Output> outputs_;
    Gaps gaps_;
    History history_;
    double total_weight_ = 0.0;
    double weighed_rows_ = 0.0;
    bool was_suspect_ = false;  // the last row
};

}  // namespace contend
