#include "model/stepwise.hpp"

#include <algorithm>
#include <cmath>

namespace contend {

namespace {

constexpr double collinear = 1e-9;  // share of a term's square that the chosen ones must leave

// Gram-Schmidt on inner products alone: adding a term costs one pass over the candidates for each chosen one.
class Selection {
  public:
    Selection(const Regression& problem, const std::vector<int>& terms)
        : problem_(&problem),
          squares_(size()),
          moments_(problem.moments.begin(), problem.moments.end()),
          error_(problem.total) {
        for (int j = 0; j < size(); ++j) squares_[j] = gram(j, j);
        for (const int term : terms) {
            if (is_free(term)) add(term);
        }
    }

    [[nodiscard]] const std::vector<int>& terms() const { return terms_; }

    void add(int term) {
        const auto own = problem_->gram.subspan(static_cast<std::size_t>(term) * size(), size());
        std::vector<double> row(own.begin(), own.end());
        for (const auto& earlier : rows_) {
            const double overlap = earlier[term];
            for (int j = 0; j < size(); ++j) row[j] -= overlap * earlier[j];
        }
        const double scale = 1.0 / std::sqrt(squares_[term]);
        const double share = moments_[term] * scale;
        for (int j = 0; j < size(); ++j) {
            row[j] *= scale;
            squares_[j] -= row[j] * row[j];
            moments_[j] -= row[j] * share;
        }
        error_ -= share * share;
        terms_.push_back(term);
        shares_.push_back(share);
        rows_.push_back(std::move(row));
    }

    // The candidate that pays best beyond its price, or -1.
    [[nodiscard]] int best_entry() const {
        int best = -1;
        double most = 0.0;
        for (int j = 0; j < size(); ++j) {
            if (!is_free(j)) continue;
            const double profit = (moments_[j] * moments_[j] / squares_[j]) - cost(j);
            if (profit > most) {
                most = profit;
                best = j;
            }
        }
        return best;
    }

    // The weights of the chosen terms, and how much the error would grow without each.
    [[nodiscard]] std::pair<std::vector<double>, std::vector<double>> solve() const {
        const int count = static_cast<int>(terms_.size());
        std::vector<double> weights(count);
        std::vector<double> worth(count);
        std::vector<double> inverse(count);  // one row of the triangle's
        for (int i = 0; i < count; ++i) {
            double variance = 0.0;
            for (int k = i; k < count; ++k) {
                double sum = k == i ? 1.0 : 0.0;
                for (int j = i; j < k; ++j) sum -= inverse[j] * rows_[j][terms_[k]];
                inverse[k] = sum / rows_[k][terms_[k]];
                weights[i] += inverse[k] * shares_[k];
                variance += inverse[k] * inverse[k];
            }
            worth[i] = weights[i] * weights[i] / variance;
        }
        return {weights, worth};
    }

    // The place among the chosen of the term that falls shortest of its price, or -1.
    [[nodiscard]] int worst_member() const {
        const std::vector<double> worth = solve().second;
        int worst = -1;
        double least = 1.0;
        for (int i = 0; i < std::ssize(worth); ++i) {
            if (worth[i] < least * cost(terms_[i])) {
                least = worth[i] / cost(terms_[i]);
                worst = i;
            }
        }
        return worst;
    }

  private:
    [[nodiscard]] int size() const { return static_cast<int>(problem_->moments.size()); }
    [[nodiscard]] double gram(int i, int j) const { return problem_->gram[(i * size()) + j]; }
    [[nodiscard]] bool is_free(int term) const { return squares_[term] > collinear * gram(term, term); }
    [[nodiscard]] double cost(int term) const {
        return problem_->prices[term] * (std::max(error_, 0.0) + problem_->floor);
    }

    const Regression* problem_;
    std::vector<double> squares_;  // of each candidate's part that is orthogonal to the chosen
    std::vector<double> moments_;  // of that part with the target
    double error_;
    std::vector<int> terms_;
    std::vector<double> shares_;
    std::vector<std::vector<double>> rows_;
};

}  // namespace

std::vector<double> select_terms(const Regression& regression, const std::vector<int>& start) {
    Selection selection(regression, start);
    for (int move = 0; move < 3 * regression.most_terms; ++move) {
        const bool has_room = std::ssize(selection.terms()) < regression.most_terms;
        if (const int entry = has_room ? selection.best_entry() : -1; entry >= 0) {
            selection.add(entry);
        } else if (const int worst = selection.worst_member(); worst >= 0) {
            std::vector<int> rest = selection.terms();
            rest.erase(rest.begin() + worst);
            selection = Selection(regression, rest);
        } else {
            break;
        }
    }
    std::vector<double> weights(regression.moments.size());
    const std::vector<double> chosen = selection.solve().first;
    for (std::size_t i = 0; i < chosen.size(); ++i) weights[selection.terms()[i]] = chosen[i];
    return weights;
}

}  // namespace contend
