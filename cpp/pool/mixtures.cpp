#include "pool/mixtures.hpp"

#include <algorithm>
#include <cmath>

#include "pool/checks.hpp"

namespace contend {

Extent::Extent(const Box& box, const Frame& frame, int input)
    : low(box.low[input] == -infinity ? -0.5F : frame.scale(input, box.low[input])),
      high(box.high[input] == infinity ? 0.5F : frame.scale(input, box.high[input])) {
    high = std::max(high, low + 1e-4F);
}

Mixtures::Mixtures(int inputs, int outputs, int gaussians) {
    require_between("the number of inputs", inputs, 1, max_inputs);
    require_between("the number of outputs", outputs, 1, max_outputs);
    require_between("the number of Gaussians", gaussians, 1, max_gaussians);
    layout_.inputs = inputs;
    layout_.outputs = outputs;
    layout_.gaussians = gaussians;
    layout_.group_size = (first_precision_row + variables() + parameters()) * row_width;
    layout_.faces = rows_for(gaussians) * layout_.group_size;
    layout_.face_size = rows_for(inputs) * row_width;
    layout_.count = layout_.faces + (3 * layout_.face_size);
    layout_.floors = layout_.count + 1;
    layout_.block_size = rows_for(layout_.floors + variables()) * row_width;
}

void Mixtures::append() {
    const auto id = static_cast<CompetitorId>(std::ssize(rows_) / rows_for(layout_.block_size));
    rows_.resize(rows_.size() + rows_for(layout_.block_size));
    for (int k = 0; k < rows_for(layout_.gaussians) * row_width; ++k) {
        for (int v = 0; v < variables(); ++v) gaussian(id, k).variance(v) = 1.0F;
    }
}

void Mixtures::remove(CompetitorId id) {
    const auto rows = rows_for(layout_.block_size);
    const auto last = rows_.end() - rows;
    const auto hole = rows_.begin() + (id * rows);
    if (hole != last) std::copy(last, rows_.end(), hole);
    rows_.erase(last, rows_.end());
}

void Mixtures::place(CompetitorId id, const Box& box, const Frame& frame, float taper) {
    constexpr float far = 1e9F;
    float* low = block(id) + layout_.faces;
    float* high = low + layout_.face_size;
    float* slope = high + layout_.face_size;
    std::fill(low, high, -far);
    std::fill(high, slope + layout_.face_size, far);
    for (int d = 0; taper > 0.0F && d < layout_.inputs; ++d) {
        const Extent extent(box, frame, d);
        if (box.low[d] != -infinity) low[d] = extent.low;
        if (box.high[d] != infinity) high[d] = extent.high;
        slope[d] = 1.0F / (taper * extent.side());
    }
}

std::pair<int, float> Mixtures::taper_slope(CompetitorId id, const float* point) const {
    const float* low = block(id) + layout_.faces;
    const float* high = low + layout_.face_size;
    const float* slope = high + layout_.face_size;
    std::pair<int, float> found{0, 0.0F};
    float least = 1.0F;
    for (int d = 0; d < layout_.inputs; ++d) {
        const float depth = std::min(point[d] - low[d], high[d] - point[d]);
        if (depth * slope[d] >= least) continue;
        least = depth * slope[d];
        found = {d, (point[d] - low[d] < high[d] - point[d] ? 1.0F : -1.0F) / depth};
    }
    return found;
}

void Mixtures::remap(CompetitorId id, const Frame& from, const Frame& to) {
    const auto bounded = [](double value, float least) {
        return static_cast<float>(std::clamp<double>(value, least, max_parameter));
    };
    std::array<double, max_inputs + max_outputs> stretch{};
    for (int v = 0; v < variables(); ++v) {
        // A constant's first change is what gives it a scale, so the spread stays as it is.
        stretch[v] = from.is_constant(v) ? 1.0 : std::clamp(from.width(v) / to.width(v), 1e-5, 1e5);
        floors(id)[v] = bounded(floors(id)[v] * stretch[v] * stretch[v], min_variance);
    }
    for (int k = 0; k < layout_.gaussians; ++k) {
        const auto g = gaussian(id, k);
        for (int v = 0; v < variables(); ++v) {
            g.mean(v) = to.scale(v, from.unscale(v, from.is_constant(v) ? 0.0F : g.mean(v)));
            g.variance(v) = bounded(g.variance(v) * stretch[v] * stretch[v], min_variance);
            for (int d = 0; d < g.slopes(v); ++d) {
                g.slope(v, d) = bounded(g.slope(v, d) * stretch[v] / stretch[d], -max_parameter);
            }
        }
    }
}

std::vector<double> Mixtures::dispersion(CompetitorId id) const {
    const int inputs = layout_.inputs;
    double mass = 0.0;
    std::vector<double> means(inputs);
    std::vector<double> squares(inputs);
    std::vector<double> response(inputs);  // of every input to the innovation of one
    for (int k = 0; k < layout_.gaussians; ++k) {
        const auto g = gaussian(id, k);
        mass += g.weight();
        for (int source = 0; source < inputs; ++source) {
            means[source] += g.weight() * g.mean(source);
            squares[source] += g.weight() * g.mean(source) * g.mean(source);
            for (int d = source; d < inputs; ++d) {
                response[d] = d == source ? 1.0 : 0.0;
                for (int j = source; j < d; ++j) response[d] += g.slope(d, j) * response[j];
                squares[d] += g.weight() * g.variance(source) * response[d] * response[d];
            }
        }
    }
    for (int d = 0; d < inputs; ++d) squares[d] = (squares[d] / mass) - std::pow(means[d] / mass, 2);
    return squares;
}

std::vector<double> Mixtures::curvature(CompetitorId id) const {
    std::vector<double> variances(layout_.inputs);
    for (int d = 0; d < layout_.inputs; ++d) {
        for (int v = layout_.inputs; v < variables(); ++v) {
            double mass = 0.0;
            double sum = 0.0;
            double squares = 0.0;
            for (int k = 0; k < layout_.gaussians; ++k) {
                const auto g = gaussian(id, k);
                const double slope = g.slope(v, d);
                mass += g.weight();
                sum += g.weight() * slope;
                squares += g.weight() * slope * slope;
            }
            variances[d] += std::max((squares / mass) - std::pow(sum / mass, 2), 0.0);
        }
    }
    return variances;
}

}  // namespace contend
