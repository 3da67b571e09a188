// A sparse sum of products of two factors. A factor is an input's offset from the centre, the number 1, a
// hinge (the distance of an input from a knot), or the product of two earlier factors, numbered in that
// order.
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
    static constexpr int max_factors = 1280;

    struct Hinge {
        int input;
        double knot;
    };

    struct Product {
        int left;
        int right;
    };

    struct Term {
        int output;
        int left;
        int right;
        double weight;
    };

    Trend(int outputs, std::vector<double> centre, std::vector<Hinge> hinges, std::vector<Product> products,
          std::vector<Term> terms)
        : outputs_(outputs),
          centre_(std::move(centre)),
          hinges_(std::move(hinges)),
          products_(std::move(products)),
          terms_(std::move(terms)) {
        require_between("the number of inputs", centre_.size(), 0, max_inputs);
        require_between("the number of outputs", outputs, 0, max_outputs);
        require_between("the number of factors", centre_.size() + 1 + hinges_.size() + products_.size(), 1,
                        max_factors);
        require_all_between("a trend's centre", centre_, -max_magnitude, max_magnitude);
        for (const Hinge& hinge : hinges_) {
            require_between("a hinge's input", hinge.input, 0, inputs() - 1);
            require_between("a knot", hinge.knot, -max_magnitude, max_magnitude);
        }
        int last = inputs() + static_cast<int>(hinges_.size());
        for (const Product& product : products_) {
            require_all_between("a product's factor", std::array{product.left, product.right}, 0, last++);
        }
        for (const Term& term : terms_) {
            require_between("a term's output", term.output, 0, outputs - 1);
            require_between("a term's weight", term.weight, -1e300, 1e300);
            require_all_between("a term's factor", std::array{term.left, term.right}, 0, last);
        }
    }

    [[nodiscard]] int inputs() const { return static_cast<int>(centre_.size()); }
    [[nodiscard]] int outputs() const { return outputs_; }
    [[nodiscard]] int terms() const { return static_cast<int>(terms_.size()); }

    void add_to(double* outputs, const double* point) const {
        Factors factors;
        evaluate(point, factors);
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

    // Adds each term apart, to its own column of a table with a row for each output.
    void add_terms_to(double* table, const double* point) const {
        Factors factors;
        evaluate(point, factors);
        for (const Term& term : terms_) {
            table[term.output * terms_.size()] += term.weight * factors[term.left] * factors[term.right];
            ++table;
        }
    }

  private:
    using Factors = std::array<double, max_factors>;

    void evaluate(const double* point, Factors& factors) const {
        double* next = factors.data();
        for (int d = 0; d < inputs(); ++d) *next++ = point[d] - centre_[d];
        *next++ = 1.0;
        for (const Hinge& hinge : hinges_) *next++ = std::abs(point[hinge.input] - hinge.knot);
        for (const Product& product : products_) *next++ = factors[product.left] * factors[product.right];
    }

    static constexpr double largest = 1e80;  // leaves room for a pool to learn what it misses

    int outputs_;
    std::vector<double> centre_;
    std::vector<Hinge> hinges_;
    std::vector<Product> products_;
    std::vector<Term> terms_;
};

}  // namespace contend
