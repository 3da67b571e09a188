// One learned function of some columns of a row: a trend, and a pool for what the trend misses.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "model/actions.hpp"
#include "model/trend.hpp"
#include "pool/checks.hpp"
#include "pool/pool.hpp"

namespace contend {

class Function {
  public:
    struct Input {
        int column;
        int reference;  // a column that is subtracted, such as a setpoint; -1 for none
    };

    // `corrected` lists the outputs that the residual serves, and `noise` has the variance of each output
    // where it does not.
    Function(std::vector<Input> inputs, Trend trend, std::optional<Pool> residual, std::vector<int> corrected,
             std::vector<double> noise)
        : inputs_(std::move(inputs)),
          trend_(std::move(trend)),
          residual_(std::move(residual)),
          corrected_(std::move(corrected)),
          noise_(std::move(noise)) {
        require_size("the columns", inputs_.size(), trend_.inputs());
        require_size("the noise", noise_.size(), outputs());
        require_all_between("a variance", noise_, 0, 1e300);
        require_all_between("a corrected output", corrected_, 0, outputs() - 1);
        if (residual_) {
            require_size("the residual's input", residual_->inputs(), trend_.inputs());
            require_size("the residual's output", residual_->outputs(), outputs());
        }
    }

    [[nodiscard]] int outputs() const { return trend_.outputs(); }

    // Throws unless it reads from `columns` numbers and writes `outputs`.
    void require_shape(int columns, int outputs) const {
        for (const auto [column, reference] : inputs_) {
            require_between("a column", column, 0, columns - 1);
            require_between("a reference column", reference, -1, columns - 1);
        }
        require_size("a function's output", trend_.outputs(), outputs);
    }

    void predict(const double* row, Workspace& work, double* means, double* variances = nullptr) const {
        Vector x;
        std::ranges::transform(inputs_, x.begin(), [&](Input input) {
            return row[input.column] - (input.reference < 0 ? 0.0 : row[input.reference]);
        });
        std::fill_n(means, outputs(), 0.0);
        if (variances != nullptr) std::ranges::copy(noise_, variances);
        if (residual_) {
            std::array<double, max_outputs> mean;
            std::array<double, max_outputs> variance;
            residual_->predict(x.data(), work, mean.data(), variances == nullptr ? nullptr : variance.data());
            for (const int output : corrected_) {
                means[output] = mean[output];
                if (variances != nullptr) variances[output] = variance[output];
            }
        }
        trend_.add_to(means, x.data());
    }

    [[nodiscard]] double predict_one(const double* row, Workspace& work) const {
        double output = 0.0;
        predict(row, work, &output);
        return output;
    }

  private:
    std::vector<Input> inputs_;
    Trend trend_;
    std::optional<Pool> residual_;
    std::vector<int> corrected_;
    std::vector<double> noise_;
};

}  // namespace contend
