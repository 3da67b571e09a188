#include "baselines/partition.hpp"

#include <algorithm>
#include <array>

#include "index/box.hpp"
#include "pool/checks.hpp"

namespace contend {

Partition::Partition(Frame frame, Settings settings, double mean, double variance)
    : frame_(std::move(frame)), settings_(settings) {
    require_between("the number of inputs", inputs(), 1, max_inputs);
    require_between("forgetting", settings.forgetting, 0, 1);
    require_between("memory", settings.memory, 1, 1e6);
    require_between("maturity", settings.maturity, 1, 1e18);
    require_between("max_variance", settings.max_variance, 0, infinity);
    restore(std::array{0.0, 0.0, mean, variance});
}

// Halving the widest side means that the inputs take turns, so each level reads one more bit of one input.
int Partition::winner(const double* x) const {
    std::array<double, max_inputs> place;  // within the cell, from 0 to 1
    for (int d = 0; d < inputs(); ++d)
        place[d] = std::clamp((x[d] - frame_.low()[d]) / frame_.width(d), 0.0, 1.0);
    int cell = 0;
    for (int d = 0; cells_[cell].lower_half != 0; d = d + 1 == inputs() ? 0 : d + 1) {
        const int upper = place[d] >= 0.5 ? 1 : 0;
        place[d] = (2 * place[d]) - upper;
        cell = cells_[cell].lower_half + upper;
    }
    return cell;
}

void Partition::predict(const double* x, Workspace& /*work*/, double* mean, double* variance) const {
    const Cell& cell = cells_[winner(x)];
    *mean = cell.mean;
    *variance = cell.variance;
}

std::optional<int> Partition::learn(const double* x, double y, Workspace& /*work*/) {
    const int id = winner(x);
    Cell& cell = cells_[id];
    const double step = 1.0 / ((settings_.forgetting * cell.samples++) + settings_.memory);
    const double error = y - cell.mean;
    cell.mean += step * error;
    cell.variance += step * ((error * error) - cell.variance);
    if (cell.samples < settings_.maturity || cell.variance <= settings_.max_variance) return std::nullopt;
    return id;
}

void Partition::split(int cell) {
    Cell half = cells_.at(cell);
    if (half.lower_half != 0) return;  // by another thread
    half.samples = 0;
    cells_[cell].lower_half = static_cast<int>(cells_.size());
    cells_.insert(cells_.end(), 2, half);
}

std::vector<double> Partition::state() const {
    std::vector<double> state;
    for (const Cell& cell : cells_)
        state.insert(state.end(),
                     {static_cast<double>(cell.lower_half), cell.samples, cell.mean, cell.variance});
    return state;
}

void Partition::restore(std::span<const double> state) {
    const std::size_t count = std::max<std::size_t>(state.size() / 4, 1);
    require_size("a partition's state", state.size(), 4 * count);
    std::vector<Cell> cells;
    for (std::size_t i = 0; i < count; ++i) {
        const auto numbers = state.subspan(4 * i, 4);
        if (numbers[0] != 0)  // halves come later, so that every descent ends
            require_between("a half's number", numbers[0], static_cast<double>(i) + 1,
                            static_cast<double>(count) - 2);
        require_between("a count", numbers[1], 0, 0x1p53);
        require_between("a mean", numbers[2], -max_magnitude, max_magnitude);
        require_between("a variance", numbers[3], 0, 1e250);
        cells.push_back({.lower_half = static_cast<int>(numbers[0]),
                         .samples = numbers[1],
                         .mean = numbers[2],
                         .variance = numbers[3]});
    }
    cells_ = std::move(cells);
}

}  // namespace contend
