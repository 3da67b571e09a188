// A sparse sum of products of two factors. A factor is an input's offset from the centre, the number 1, or
// a bend: the distance of an input from a knot. They are numbered in that order.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"
#include "pool/checks.hpp"
#include "pool/frame.hpp"

namespace contend {

class Trend {
  public:
    static constexpr int max_bends = 160;

    struct Bend {
        int input;
        double knot;
    };

    struct Term {
        int output;
        int left;
        int right;
        double weight;
    };

    Trend(int outputs, std::vector<double> centre, std::vector<Bend> bends, std::vector<Term> terms)
        : outputs_(outputs), centre_(std::move(centre)), bends_(std::move(bends)), terms_(std::move(terms)) {
        require_between("the number of inputs", centre_.size(), 0, max_inputs);
        require_between("the number of outputs", outputs, 1, max_outputs);
        require_between("the number of bends", bends_.size(), 0, max_bends);
        require_all_between("a trend's centre", centre_, -max_magnitude, max_magnitude);
        for (const Bend& bend : bends_) {
            require_between("a bend's input", bend.input, 0, inputs() - 1);
            require_between("a knot", bend.knot, -max_magnitude, max_magnitude);
        }
        for (const Term& term : terms_) {
            require_between("a term's output", term.output, 0, outputs - 1);
            require_between("a term's weight", term.weight, -1e300, 1e300);
            for (const int factor : {term.left, term.right}) {
                require_between("a term's factor", factor, 0, inputs() + static_cast<int>(bends_.size()));
            }
        }
    }

    [[nodiscard]] int inputs() const { return static_cast<int>(centre_.size()); }
    [[nodiscard]] int outputs() const { return outputs_; }

    void add_to(double* outputs, const double* point) const {
        std::array<double, max_inputs + 1 + max_bends> factors;
        double* next = factors.data();
        for (int d = 0; d < inputs(); ++d) *next++ = point[d] - centre_[d];
        *next++ = 1.0;
        for (const Bend& bend : bends_) *next++ = std::abs(point[bend.input] - bend.knot);
        for (auto term = terms_.begin(); term != terms_.end();) {  // a run of one output sums in a register
            const int output = term->output;
            double sum = 0.0;
            for (; term != terms_.end() && term->output == output; ++term) {
                sum += term->weight * factors[term->left] * factors[term->right];
            }
            // Far from the data the sum can overflow. In this order, NaN becomes a number too.
            outputs[output] += std::min(largest, std::max(-largest, sum));
        }
    }

  private:
    static constexpr double largest = 1e80;  // leaves room for a pool to learn what it misses

    int outputs_;
    std::vector<double> centre_;
    std::vector<Bend> bends_;
    std::vector<Term> terms_;
};

}  // namespace contend
