// A set of competitors that learns y from x (Agostini and Celaya 2011, sections 2 and 3).
// The pool never decides to change its own shape: it reports events, and its owner acts on them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "index/box_index.hpp"
#include "kernels/kernels.hpp"
#include "pool/frame.hpp"
#include "pool/mixtures.hpp"
#include "pool/random.hpp"
#include "pool/workspace.hpp"

namespace contend {

inline constexpr int max_recall = 65'536;

// Python's `Settings` describes each of these.
struct PoolSettings {
    int gaussians;
    Forgetting forgetting;
    float volume;
    float initial_weight;
    float initial_spread;
    float input_floor;
    int broad_inputs;
    float output_floor;
    float taper;
    float prior_weight;
    bool blend;
    int recall;
    bool inherit_slopes;
    double birth_floor;
    double birth_error;
    double birth_noise;
    double drift;
    std::int64_t maturity;
    std::int64_t seniority;
    std::vector<float> relevance;  // the values of a RelevanceTable
    float relevance_first;
    float relevance_step;
};

// Row counts at which the owner next wants to hear from the pool.
struct Schedule {
    std::int64_t birth = 0;
    std::int64_t review = 0;
};

// A sample that was predicted badly although every active competitor is mature: (16) and (17).
struct Surprise {
    CompetitorId winner;
    CompetitorId closest;  // had the least error
};

// Everything that a pool has learned, free of the memory layout. docs/file-format.md lists the shapes.
struct PoolState {
    std::vector<double> range;
    std::vector<double> boxes;
    std::vector<float> gaussians;
    std::vector<float> floors;
    std::vector<std::int64_t> counts;
    std::vector<float> usefulness;
    std::vector<double> moments;
    std::vector<double> recent;
    std::vector<std::int64_t> counters;
};

class Pool {
  public:
    // Covers all of space and is never removed, so the cover has no hole.
    static constexpr CompetitorId root = 0;

    struct Record {
        std::int64_t samples = 0;  // n, recalled rows included
        std::int64_t age = 0;      // samples since birth
        float usefulness = 0.0F;   // its recent share of the blend
    };

    Pool(int inputs, int outputs, PoolSettings settings, std::uint64_t seed);

    [[nodiscard]] int inputs() const { return mixtures_.layout().inputs; }
    [[nodiscard]] int outputs() const { return mixtures_.layout().outputs; }
    [[nodiscard]] int size() const { return index_.size(); }
    [[nodiscard]] std::int64_t rows_seen() const { return rows_seen_; }
    [[nodiscard]] std::int64_t real_rows_seen() const { return real_rows_seen_; }
    [[nodiscard]] const Frame& frame() const { return frame_; }
    [[nodiscard]] const std::vector<Box>& boxes() const { return index_.boxes(); }
    [[nodiscard]] const std::vector<Record>& records() const { return records_; }
    [[nodiscard]] std::vector<double> dispersion(CompetitorId id) const;
    [[nodiscard]] std::vector<double> curvature(CompetitorId id) const;
    // The latest rows, in no order: x, y, and the row's weight if it was real.
    [[nodiscard]] const std::vector<double>& recent() const { return recent_; }

    // Queries (queries.cpp). `variance` may be null.
    void predict(const double* x, Workspace& work, double* mean, double* variance) const;
    // Leaves the same in `work.verdicts`.
    Contest judge(const double* x, Workspace& work) const;
    // The slopes of one output's blend at the point just judged. `mean` is that blend, whatever the prior
    // says.
    void gradient(const Contest& contest, int output, double mean, Workspace& work, double* slopes) const;
    // `predict` for each of `count` actions that complete a state, which is looked up once.
    void predict_actions(std::span<const double> state, const double* actions, int count, Workspace& work,
                         double* means, double* variances) const;
    // How many real samples stand behind the prediction at x.
    [[nodiscard]] Support support(const double* x, Workspace& work) const;
    // The most relevant competitor at x: (1).
    [[nodiscard]] CompetitorId winner(const double* x, Workspace& work) const;
    // What one competitor says at x, inside its box or not. Returns the log of its relevance.
    double opinion(CompetitorId id, const double* x, Workspace& work, double* mean, double* variance) const;
    // The opinion that takes over far from all samples, in scaled units.
    [[nodiscard]] Blend prior(int output) const;

    // Learning (learning.cpp).
    [[nodiscard]] bool in_range(const double* x, const double* y) const;
    std::optional<Surprise> learn(const double* x, const double* y, bool real, Workspace& work);
    // The same at the point just judged. A real row has a `weight`, 1 as a rule; any other has 0 and counts
    // as 1.
    std::optional<Surprise> learn(const Contest& contest, const double* x, const double* y, double weight,
                                  Workspace& work);
    // Of each output, before learning, over the latest rows.
    [[nodiscard]] std::vector<double> squared_errors() const;
    // Whether errors have lately grown far past their usual size.
    [[nodiscard]] bool has_drifted() const;
    Schedule schedule;

    // Changes of shape (reshaping.cpp).
    [[nodiscard]] bool has(const Box& box) const;
    // Unless a competitor has this very box.
    void spawn(const Box& box, CompetitorId parent, Workspace& work);
    void remove(CompetitorId id);
    void reframe(const Frame& frame);
    // Closes the open faces of every box but the root's at those of `limits`, if it reaches them.
    void fence(const Box& limits);
    // Keeps the estimates of the first competitors, but makes them as quick to change as a newborn's.
    void loosen(int competitors);
    // What a new root believes of every output before the first row.
    void expect(double mean, double variance);
    // Keeps every estimate, but only this share of the samples behind it.
    void fade(double kept);
    // Starts over with a new root, which learns the recent rows.
    void restart(const Frame& frame, Workspace& work);

    // Saving and loading (state.cpp). A state that does not fit leaves the pool as it was.
    [[nodiscard]] PoolState state() const;
    void restore(const PoolState& state);

  private:
    // Running estimates for one output, in the user's units.
    struct Moments {
        double mean = 0.0;
        double variance = 0.0;
        double squared_error = 0.0;
        double latest_squared_error = 0.0;
    };

    void check(CompetitorId id) const;
    [[nodiscard]] int variables() const { return mixtures_.variables(); }
    [[nodiscard]] std::size_t recent_width() const { return variables() + 1; }

    void set_point(std::span<const double> coordinates, int first, Workspace& work) const;
    void select_state(std::span<const double> state, Workspace& work) const;
    void predict_action(std::span<const double> action, Workspace& work, double* mean,
                        double* variance) const;
    [[nodiscard]] RelevanceTable table() const;
    [[nodiscard]] Contest gather(std::span<const double> action, Workspace& work) const;
    [[nodiscard]] Contest condition(const Contest& contest) const;
    // One competitor at the first `count` samples of the workspace.
    [[nodiscard]] Contest question(CompetitorId id, int count, Workspace& work) const;
    [[nodiscard]] Blend verdict(const Contest& contest, int output) const;

    // Updates the records of the active competitors, and returns the entries that are to learn.
    std::span<const int> rate(const Contest& contest, int output, Workspace& work);
    void set_target(const double* y, double weight, Sample& sample) const;
    void absorb(const Contest& contest, std::span<const int> entries);
    void count_sample(CompetitorId id);
    void remember(const double* x, const double* y, double weight);

    CompetitorId append(const Box& box, const Record& record);
    std::vector<const double*> recent_rows_in(const Box& box);
    void give_birth(const Box& box, std::optional<CompetitorId> parent, Workspace& work);
    void inherit(CompetitorId id, CompetitorId parent, Workspace& work);
    void teach(CompetitorId id, std::span<const double* const> rows, Workspace& work);

    const Kernels* kernels_;
    PoolSettings settings_;
    Mixtures mixtures_;
    BoxIndex index_;
    Frame frame_;
    std::vector<Record> records_;
    std::vector<Moments> moments_;
    std::vector<double> recent_;  // a ring
    std::int64_t rows_seen_ = 0;
    std::int64_t real_rows_seen_ = 0;
    Random random_;
};

// The position in a contest of its most relevant competitor: (1).
int winner_of(const Contest& contest);

}  // namespace contend
