// Stores the competitors' Gaussian mixtures in the layout that the kernels want, and gives the rest of
// the core a view of one Gaussian at a time.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "index/box.hpp"
#include "kernels/kernels.hpp"
#include "pool/frame.hpp"
#include "pool/workspace.hpp"

namespace contend {

inline constexpr int max_gaussians = 1024;
inline constexpr float min_variance = 1e-10F;  // in scaled units
inline constexpr float max_parameter = 1e6F;   // of a mean, a slope or a variance that is set from outside

template <class Float>
class Gaussian {
  public:
    Gaussian(Float* parameters, int inputs) : parameters_(parameters), inputs_(inputs) {}

    [[nodiscard]] Float& parameter(int row) const { return parameters_[row * row_width]; }
    [[nodiscard]] Float& weight() const { return parameter(weight_row); }
    [[nodiscard]] Float& mean(int variable) const { return parameter(row_of(variable) + mean_row); }
    [[nodiscard]] Float& variance(int variable) const { return parameter(row_of(variable) + variance_row); }
    [[nodiscard]] Float& slope(int variable, int input) const {
        return parameter(row_of(variable) + first_slope_row + input);
    }

    [[nodiscard]] int slopes(int variable) const { return std::min(variable, inputs_); }
    [[nodiscard]] int row_of(int variable) const {
        const int triangle = slopes(variable);
        return first_variable_row + (variable * first_slope_row) + (triangle * (triangle - 1) / 2) +
               ((variable - triangle) * inputs_);
    }

  private:
    Float* parameters_;
    int inputs_;
};

class Mixtures {
  public:
    Mixtures(int inputs, int outputs, int gaussians);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] int variables() const { return layout_.inputs + layout_.outputs; }
    [[nodiscard]] int parameters() const {
        return Gaussian<float>(nullptr, layout_.inputs).row_of(variables());
    }

    [[nodiscard]] float* block(CompetitorId id) {
        return reinterpret_cast<float*>(rows_.data()) + (id * layout_.block_size);
    }
    [[nodiscard]] const float* block(CompetitorId id) const {
        return reinterpret_cast<const float*>(rows_.data()) + (id * layout_.block_size);
    }
    [[nodiscard]] Gaussian<float> gaussian(CompetitorId id, int k) {
        return {block(id) + offset(k), layout_.inputs};
    }
    [[nodiscard]] Gaussian<const float> gaussian(CompetitorId id, int k) const {
        return {block(id) + offset(k), layout_.inputs};
    }
    [[nodiscard]] float* floors(CompetitorId id) { return block(id) + layout_.floors; }
    [[nodiscard]] const float* floors(CompetitorId id) const { return block(id) + layout_.floors; }

    // Adds a mixture of weightless unit Gaussians.
    void append();
    // The last mixture takes the place of the removed one.
    void remove(CompetitorId id);
    void clear() { rows_.clear(); }

    // `taper` is the share of each side over which the competitor's weight fades out.
    void place(CompetitorId id, const Box& box, const Frame& frame, float taper);
    // The input along which that weight fades at a point, and the slope of its log.
    [[nodiscard]] std::pair<int, float> taper_slope(CompetitorId id, const float* point) const;
    // Expresses the same Gaussians in another frame.
    void remap(CompetitorId id, const Frame& from, const Frame& to);
    // The marginal variance of each input under the whole mixture.
    [[nodiscard]] std::vector<double> dispersion(CompetitorId id) const;
    // How much the Gaussians disagree on the outputs' slope along each input: its variance among them.
    [[nodiscard]] std::vector<double> curvature(CompetitorId id) const;

  private:
    [[nodiscard]] std::ptrdiff_t offset(int k) const {
        return (k / row_width * layout_.group_size) + ((first_precision_row + variables()) * row_width) +
               (k % row_width);
    }

    Layout layout_{};
    std::vector<Row> rows_;
};

// A box's extent along one input in scaled units, with its open faces at the ends of the known range.
struct Extent {
    float low;
    float high;

    Extent(const Box& box, const Frame& frame, int input);
    [[nodiscard]] float side() const { return high - low; }
};

}  // namespace contend
