// The fast path of a Bellman backup: one state, many actions, one output. A Gaussian's residuals and mean
// are affine in the action, so the state's share is worked out once, and then a lane is an action.
#pragma once

#include "kernels/gaussians.hpp"
#include "kernels/kernels.hpp"
#include "kernels/lanes.hpp"
#include "kernels/relevance.hpp"

namespace contend {
namespace {

struct Opinion {
    Lanes mean;
    Lanes variance;
    Lanes log_samples;
};

// One competitor's, for the actions in the registers of `action` from `first_action` on.
inline Opinion opinion_of_actions(const Layout& layout, const float* block, float volume, const float* state,
                                  const Lanes* action, int first_action) {
    const int inputs = inputs_of<0>(layout);
    const int output = output_row(inputs, 0);
    Lanes densities[max_fused_gaussians];
    Lanes means[max_fused_gaussians];
    float variances[max_fused_gaussians];
    Lanes peak = splat(-huge);
    Lanes mass{};
    for (int first = 0; first < layout.gaussians; first += width) {
        const Rows rows(layout, inputs, block, first / width);
        const int count = layout.gaussians - first < width ? layout.gaussians - first : width;
        Lanes offsets[max_inputs];
        const Lanes base =
            rows.derived(log_input_peak_row) - 0.5F * distance(rows, first_action, state, offsets);
        for (int i = first_action; i < inputs; ++i) offsets[i] = -rows.parameter(input_row(i) + mean_row);
        const Lanes centre = regress(rows, output, offsets, inputs, rows.parameter(output + mean_row));
        mass += rows.parameter(weight_row);
        for (int k = 0; k < count; ++k) {
            densities[first + k] = splat(base[k]);
            means[first + k] = splat(centre[k]);
            variances[first + k] = rows.parameter(output + variance_row)[k];
        }
        for (int i = first_action; i < inputs; ++i) {
            const Lanes expected = regress(rows, input_row(i), offsets, i, -offsets[i]);
            const Lanes sharpness = 0.5F * rows.precision(i);
            for (int k = 0; k < count; ++k) {
                Lanes residual = action[i] - expected[k];
                for (int j = first_action; j < i; ++j) {
                    residual -= rows.parameter(input_row(i) + first_slope_row + j)[k] * action[j];
                }
                densities[first + k] -= smaller(sharpness[k] * residual * residual, splat(1e20F));
                means[first + k] += rows.parameter(output + first_slope_row + i)[k] * action[i];
            }
        }
    }
    for (int k = 0; k < layout.gaussians; ++k) peak = larger(peak, densities[k]);
    Lanes total{};
    Lanes mean{};
    for (int k = 0; k < layout.gaussians; ++k) {
        total += densities[k] = exp(densities[k] - peak);
        mean += densities[k] * means[k];
    }
    mean /= total;
    Lanes spread{};
    for (int k = 0; k < layout.gaussians; ++k)
        spread += densities[k] * (variances[k] + (means[k] - mean) * (means[k] - mean));
    return {.mean = smaller(larger(mean, splat(-max_mean)), splat(max_mean)),
            .variance = smaller(spread / total, splat(huge)),
            .log_samples =
                log_samples_of(splat(volume * block[layout.count]), total, splat(sum(mass)), peak, inputs)};
}

// The taper is 0 outside a box, so every competitor that is active for the state can meet every action.
inline void blend_actions(const Layout& layout, const float* blocks, const RelevanceTable& table,
                          float volume, const Contest& contest, const Choices& choices, Blend prior) {
    const int inputs = inputs_of<0>(layout);
    const float* state = contest.sample->point;
    for (int first = 0; first < choices.count; first += width) {
        Lanes x[max_inputs];
        for (int i = 0; i < inputs; ++i) {
            const int dimension = i - choices.first_input;
            x[i] = dimension < 0 ? splat(state[i])
                                 : lanes(choices.actions + (dimension * choices.stride) + first);
        }
        Lanes total = splat(prior.relevance);
        Lanes mean = splat(prior.mean);
        Lanes spread = total * prior.variance;
        for (int c = 0; c < contest.size; ++c) {
            const float* block = blocks + (contest.active[c] * layout.block_size);
            const float* faces = block + layout.faces;
            Lanes taper = splat(1.0F);
            for (int i = 0; i < inputs; ++i) {
                const Lanes depth = smaller(x[i] - faces[i], faces[layout.face_size + i] - x[i]);
                taper = smaller(depth * faces[(2 * layout.face_size) + i], taper);
            }
            const Opinion opinion = opinion_of_actions(layout, block, volume, state, x, choices.first_input);
            const Lanes weight =
                exp(log_factor_of(table, opinion.log_samples), least_log_factor) * larger(taper, Lanes{});
            const Lanes relevance = weight / opinion.variance;  // (11)
            const Lanes gap = opinion.mean - mean;
            const Lanes share = relevance / (total + relevance);  // a running weighted mean and variance
            spread += weight + total * share * gap * gap;
            mean += share * gap;
            total += relevance;
        }
        lanes(choices.means + first) = mean;
        lanes(choices.variances + first) = spread / total;
    }
}

}  // namespace
}  // namespace contend
