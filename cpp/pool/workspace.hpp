// Scratch space for one caller. It only grows, so nothing is allocated per sample.
#pragma once

#include <array>
#include <vector>

#include "index/box_index.hpp"
#include "kernels/kernels.hpp"

namespace contend {

struct alignas(64) Row {
    std::array<float, row_width> lanes{};
};

constexpr std::ptrdiff_t rows_for(std::ptrdiff_t floats) { return (floats + row_width - 1) / row_width; }

class Workspace {
  public:
    static constexpr int max_questions = 16;

    std::array<Sample, max_questions> samples{};  // an ordinary contest reads the first
    std::array<Blend, max_outputs> verdicts{};    // on the point last judged or learned, in scaled units
    float log_samples = 0.0F;                     // the mean of (15) there, over the active competitors
    BoxIndex::Selection selection;
    std::vector<Row> choices;

    CompetitorId* active(int competitors) {
        if (std::ssize(active_) < competitors) active_.resize(competitors);
        return active_.data();
    }

    // Room for the opinions of the first `size` competitors in `active`.
    Contest contest(const Layout& layout, int size) {
        const std::ptrdiff_t rows = rows_for(size);
        const std::ptrdiff_t opinion_rows = (3 + (2 * layout.outputs)) * rows;
        const std::ptrdiff_t needed =
            opinion_rows + (size * rows_for(layout.gaussians) * (2 + layout.outputs));
        if (std::ssize(rows_) < needed) rows_.resize(needed);
        const auto at = [&](std::ptrdiff_t array) { return rows_[array * rows].lanes.data(); };
        return {.sample = samples.data(),
                .sample_step = 0,
                .active = active_.data(),
                .size = size,
                .stride = rows * row_width,
                .means = at(3),
                .variances = at(3 + layout.outputs),
                .log_samples = at(0),
                .log_relevances = at(1),
                .weights = at(2),
                .gaussians = at(3 + (2 * layout.outputs))};
    }

    int* learners(int entries) {
        if (std::ssize(learners_) < entries) learners_.resize(entries);
        return learners_.data();
    }

  private:
    std::vector<int> learners_;
    std::vector<CompetitorId> active_;
    std::vector<Row> rows_;
};

}  // namespace contend
