#include "regression/levels.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/kernels.hpp"
#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

namespace {

constexpr std::size_t max_levels = 4096;
constexpr std::size_t max_levels_without_repeat = 512;
constexpr double level_memory = 100;
constexpr double column_memory = 2000;
constexpr double max_error = 4;  // deviations

double level_of(double value) { return std::isnan(value) ? max_magnitude : value; }

}  // namespace

void Levels::Mean::add(double sample, double memory, double weight) {
    count = std::min(count + weight, memory);
    value += weight * (sample - value) / count;
}

Levels::Levels(int inputs, int outputs) : inputs_(inputs), noises_(outputs) {
    require_between("the number of inputs", inputs, 1, max_inputs);
    for (int input = 0; input < inputs; ++input) {
        columns_.push_back(
            {.input = input, .values = {}, .numbers = {}, .errors = {}, .agreements = noises_});
    }
}

// The agreement estimates the variance between levels. It counts from two standard errors up.
double Levels::effect(const Column& column, std::size_t level, std::size_t output) const {
    const Mean& agreement = column.agreements[output];
    const double noise = noises_[output].value;
    const double between = agreement.value - (2 * noise / std::sqrt(agreement.count + 1));
    if (!(between > 0.0)) return 0.0;
    const Mean& error = column.errors[(level * noises_.size()) + output];
    return error.value * error.count * between / ((error.count * between) + noise);
}

void Levels::predict(const double* x, double* effects) const {
    std::fill_n(effects, noises_.size(), 0.0);
    for (const Column& column : columns_) {
        const auto found = column.numbers.find(level_of(x[column.input]));
        if (found == column.numbers.end()) continue;
        for (std::size_t j = 0; j < noises_.size(); ++j) effects[j] += effect(column, found->second, j);
    }
}

void Levels::learn(const double* x, double* errors, double weight) {
    if (columns_.empty()) return;
    const std::size_t outputs = noises_.size();
    std::array<std::size_t, max_inputs> levels;
    std::array<double, max_inputs> effects;
    for (std::size_t c = 0; c < columns_.size(); ++c) {
        Column& column = columns_[c];
        const auto [entry, is_new] =
            column.numbers.try_emplace(level_of(x[column.input]), column.values.size());
        levels[c] = entry->second;
        if (!is_new) continue;
        column.values.push_back(entry->first);
        column.errors.resize(column.errors.size() + outputs);
    }
    for (std::size_t j = 0; j < outputs; ++j) {
        for (std::size_t c = 0; c < columns_.size(); ++c)
            errors[j] -= effects[c] = effect(columns_[c], levels[c], j);
        const double left = std::clamp(errors[j], -max_error, max_error);
        for (std::size_t c = 0; c < columns_.size(); ++c) {
            Mean& error = columns_[c].errors[(levels[c] * outputs) + j];
            const double own = std::clamp(left + effects[c], -max_error, max_error);
            if (error.count > 0) columns_[c].agreements[j].add(own * error.value, column_memory, weight);
            error.add(own, level_memory, weight);
        }
        noises_[j].add(left * left, column_memory, weight);
    }
    std::erase_if(columns_, [](const Column& column) {
        return column.values.size() >
               (column.agreements[0].count > 0 ? max_levels : max_levels_without_repeat);
    });
}

// The noises; then for each column its input, its number of values, the values, errors and agreements.
std::vector<double> Levels::state() const {
    std::vector<double> state;
    const auto put = [&](const std::vector<Mean>& means) {
        for (const Mean& mean : means) state.insert(state.end(), {mean.count, mean.value});
    };
    put(noises_);
    for (const Column& column : columns_) {
        state.insert(state.end(),
                     {static_cast<double>(column.input), static_cast<double>(column.values.size())});
        state.insert(state.end(), column.values.begin(), column.values.end());
        put(column.errors);
        put(column.agreements);
    }
    return state;
}

void Levels::restore(std::span<const double> state) {
    const auto take = [&](const char* name, double least, double most) {
        if (state.empty()) throw std::invalid_argument("the levels are cut short");
        const double value = state.front();
        require_between(name, value, least, most);
        state = state.subspan(1);
        return value;
    };
    const auto fill = [&](std::vector<Mean>& means, double least) {
        for (Mean& mean : means) {
            mean.count = take("a level's count", 0, column_memory);
            mean.value = take("a level's mean", least, 2 * max_error * max_error);
        }
    };
    Levels levels(inputs_, static_cast<int>(noises_.size()));
    levels.columns_.clear();
    fill(levels.noises_, 0);
    for (int input = -1; !state.empty();) {
        Column& column = levels.columns_.emplace_back();
        column.input = input = static_cast<int>(take("a level's input", input + 1, inputs_ - 1));
        column.values.resize(static_cast<std::size_t>(take("the number of levels", 0, max_levels)));
        for (std::size_t level = 0; level < column.values.size(); ++level) {
            column.values[level] = take("a level", -max_magnitude, max_magnitude);
            column.numbers[column.values[level]] = level;
        }
        column.errors.resize(column.values.size() * noises_.size());
        column.agreements.resize(noises_.size());
        fill(column.errors, -2 * max_error * max_error);
        fill(column.agreements, -2 * max_error * max_error);
    }
    *this = std::move(levels);
}

}  // namespace contend
