// An input whose values repeat exactly, such as a set point or a machine's number, may carry an offset for
// each value that no smooth function follows. These are random effects on the pool's standardised errors.
// Being missing counts as a value.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

namespace contend {

class Levels {
  public:
    Levels(int inputs, int outputs);

    // Writes each output's expected error at x.
    void predict(const double* x, double* effects) const;
    // Takes in each output's error, and replaces it by what the effects leave of it.
    void learn(const double* x, double* errors, double weight);

    [[nodiscard]] std::vector<double> state() const;
    void restore(std::span<const double> state);

  private:
    // A running mean, which forgets once it has `memory` values.
    struct Mean {
        double count = 0.0;
        double value = 0.0;

        void add(double sample, double memory, double weight);
    };

    struct Column {
        int input;
        std::vector<double> values;
        std::unordered_map<double, std::size_t> numbers;  // of the values
        std::vector<Mean> errors;                         // per value and output
        std::vector<Mean> agreements;  // per output: of an error with the earlier ones of its value
    };

    [[nodiscard]] double effect(const Column& column, std::size_t level, std::size_t output) const;

    int inputs_;
    std::vector<Column> columns_;  // that may still turn out to have few values
    std::vector<Mean> noises_;     // per output
};

}  // namespace contend
