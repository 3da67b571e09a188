// The contest of mixtures and their EM step, compiled once per instruction set.
#include "kernels/kernels.hpp"

#include "kernels/backup.hpp"
#include "kernels/gaussians.hpp"
#include "kernels/lanes.hpp"
#include "kernels/relevance.hpp"
#include "kernels/tile.hpp"

namespace contend {
namespace {

constexpr float max_claim = 8;  // rows that one heavy sample may make a Gaussian forget

// A copy, so that the compiler knows that no store changes it, and can drop the loops over registers.
template <bool one_register>
[[gnu::always_inline]] inline Layout local(Layout layout) {
    if constexpr (one_register) layout.gaussians = width;
    return layout;
}

template <int fixed, bool one_register>
void condition_tiles(const Layout& any_layout, const float* blocks, const RelevanceTable& table, float volume,
                     const Contest contest) {
    const Layout layout = local<one_register>(any_layout);
    const int inputs = inputs_of<fixed>(layout);
    for (int first = 0; first < contest.size; first += width) {
        const Tile<fixed, const float> tile(layout, blocks, contest, contest.size - first,
                                            [&](int i) { return first + i; });
        const Lanes peak = tile.template fold_each<larger>([&](int i, int, const auto& rows, Lanes* notes) {
            Lanes offsets[capacity<fixed>];
            const Lanes squared = distance(rows, inputs, tile.sample(i).point, offsets);
            for (int j = 0; j < layout.outputs; ++j) {
                const int row = output_row(inputs, j);
                notes[first_mean_note + j] =
                    regress(rows, row, offsets, inputs, rows.parameter(row + mean_row));
            }
            return notes[log_density_note] = rows.derived(log_input_peak_row) - 0.5F * squared;
        });
        const Lanes total = tile.template fold_each<add>([&](int i, int, const auto&, Lanes* notes) {
            return notes[responsibility_note] = exp(notes[log_density_note] - peak[i]);
        });
        const Lanes mass = tile.template fold_each<add>(
            [](int, int, const auto& rows, Lanes*) { return rows.parameter(weight_row); });
        const Lanes log_samples = log_samples_of(volume * tile.counts(), total, mass, peak, inputs);
        const Lanes log_factor = log_factor_of(table, log_samples);

        Product variances;
        for (int j = 0; j < layout.outputs; ++j) {
            const Lanes mean = tile.template fold_each<add>([&](int, int, const auto&, Lanes* notes) {
                return notes[responsibility_note] * notes[first_mean_note + j];
            }) / total;
            const Lanes spread =
                tile.template fold_each<add>([&](int i, int, const auto& rows, Lanes* notes) {
                    const Lanes gap = notes[first_mean_note + j] - mean[i];
                    return notes[responsibility_note] *
                           (rows.parameter(output_row(inputs, j) + variance_row) + gap * gap);
                });
            const Lanes variance = smaller(spread / total, splat(huge));
            lanes(contest.means + (j * contest.stride) + first) =
                smaller(larger(mean, splat(-max_mean)), splat(max_mean));
            lanes(contest.variances + (j * contest.stride) + first) = variance;
            variances.multiply(variance);
        }
        lanes(contest.log_samples + first) = log_samples;
        lanes(contest.log_relevances + first) =
            log_factor - variances.log() / static_cast<float>(layout.outputs);
        lanes(contest.weights + first) =
            keep_first(tile.size, exp(log_factor, least_log_factor) * tile.tapers());
    }
}

Blend blend(const Contest& contest, int output, Blend prior) {
    const float* means = contest.means + (output * contest.stride);
    const float* variances = contest.variances + (output * contest.stride);
    Lanes relevances{};
    Lanes moments{};
    for (int i = 0; i < contest.size; i += width) {
        const Lanes relevance = lanes(contest.weights + i) / lanes(variances + i);  // (11)
        relevances += relevance;
        moments += relevance * lanes(means + i);
    }
    const float total = prior.relevance + sum(relevances);
    const float mean = (prior.relevance * prior.mean + sum(moments)) / total;
    Lanes spreads{};  // each competitor's own variance, and its disagreement with the blend
    for (int i = 0; i < contest.size; i += width) {
        const Lanes gap = lanes(means + i) - mean;
        spreads += lanes(contest.weights + i) * (1.0F + gap * gap / lanes(variances + i));
    }
    const float gap = prior.mean - mean;
    const float spread = prior.relevance * (prior.variance + gap * gap) + sum(spreads);
    return {.mean = mean, .variance = spread / total, .relevance = total};
}

template <int fixed, bool one_register>
void absorb_tiles(const Layout& any_layout, float* blocks, const Forgetting forgetting,
                  const Contest& contest, const int* entries, int count) {
    const Layout layout = local<one_register>(any_layout);
    const int inputs = inputs_of<fixed>(layout);
    for (int first = 0; first < count; first += width) {
        const Tile<fixed, float> tile(layout, blocks, contest, count - first,
                                      [&](int i) { return entries[first + i]; });
        // E-step: the input's share of the work is in the notes already.
        const Lanes peak = tile.template fold_each<larger>([&](int i, int, const auto& rows, Lanes* notes) {
            Lanes squared{};
            for (int j = 0; j < layout.outputs; ++j) {
                const Lanes residual = tile.sample(i).target[j] - notes[first_mean_note + j];
                squared +=
                    smaller(residual * rows.precision(inputs + j) * residual, splat(forgetting.max_miss));
            }
            return notes[log_density_note] += rows.derived(log_output_peak_row) - 0.5F * squared;
        });
        const Lanes joint = 1.0F / tile.template fold_each<add>([&](int i, int, const auto&, Lanes* notes) {
            return notes[log_density_note] = exp(notes[log_density_note] - peak[i]);
        });
        const Lanes claimed = 1.0F / tile.template fold_each<add>([](int, int, const auto&, Lanes* notes) {
            return notes[responsibility_note];
        });
        const Lanes memory =
            smaller(forgetting.rate * tile.counts() + forgetting.memory, splat(forgetting.max_memory));
        const Lanes loss = (1.0F - forgetting.rate) / memory;  // 1 - lambda

        // M-step, with weight-dependent forgetting: a Gaussian far from the sample keeps what it knows.
        tile.each([&](int i, int, const auto& rows, Lanes* notes) {
            const float importance = tile.sample(i).weight;
            const Lanes responsibility = notes[log_density_note] * (joint[i] * importance);
            const Lanes claim =
                notes[responsibility_note] * (claimed[i] * (importance < max_claim ? importance : max_claim));
            const Lanes exposure = responsibility + forgetting.staleness * (claim - responsibility);
            Lanes& weight = rows.parameter(weight_row);
            const Lanes kept = weight > 1e-4F ? weight * (1.0F - loss[i] * exposure) : weight;
            weight = kept + responsibility;
            const Lanes share = responsibility / (larger(kept, splat(1.0F)) + responsibility);
            const Lanes squared =
                move_towards<fixed>(layout, rows, tile.blocks()[i] + layout.floors, tile.sample(i), share);
            // A Gaussian that is stretched towards a far sample leaves its real samples behind.
            const Lanes stretch =
                1.0F + share * larger(squared - static_cast<float>((2 * inputs) + 10), Lanes{});
            rows.parameter(real_count_row) =
                rows.parameter(real_count_row) / stretch + tile.sample(i).real * responsibility;
        });
        derive<fixed>(any_layout, tile.blocks(), tile.size);
    }
}

// The chain rule through (13) and (14): each Gaussian adds its slopes, and the gradient of its log density.
void pull(const Layout& layout, const float* blocks, const Contest& contest, int entry, int output, Pull by,
          float* sums) {
    const int inputs = inputs_of<0>(layout);
    const int row = output_row(inputs, output);
    const float mean = contest.means[(output * contest.stride) + entry];
    const float variance = contest.variances[(output * contest.stride) + entry];
    const Tile<0, const float> tile(layout, blocks, contest, 1, [&](int) { return entry; });
    const float total = tile.fold_each<add>(
        [](int, int, const auto&, Lanes* notes) { return notes[responsibility_note]; })[0];
    tile.each([&](int, int, const auto& rows, Lanes* notes) {
        const Lanes share = notes[responsibility_note] / total;
        const Lanes gap = share > 0.0F ? notes[first_mean_note + output] - mean : Lanes{};
        const Lanes excess = rows.parameter(row + variance_row) + gap * gap - variance;
        const Lanes of_slopes = share * (by.mean + 2.0F * by.variance * gap);
        const Lanes of_density = share * (by.mean * gap + by.variance * excess + by.log_density);
        Lanes offsets[max_inputs];
        for (int i = 0; i < inputs; ++i) {
            offsets[i] = contest.sample->point[i] - rows.parameter(input_row(i) + mean_row);
            const Lanes push =
                of_density * rows.precision(i) * regress(rows, input_row(i), offsets, i, -offsets[i]);
            lanes(sums + (i * row_width)) += push + of_slopes * rows.parameter(row + first_slope_row + i);
            for (int k = 0; k < i; ++k)
                lanes(sums + (k * row_width)) -= push * rows.parameter(input_row(i) + first_slope_row + k);
        }
    });
}

Support support(const Layout& layout, const float* blocks, const Contest& contest) {
    const auto inputs = static_cast<float>(layout.inputs);
    float best = 0.0F;
    Lanes logs{};
    for (int first = 0; first < contest.size; first += width) {
        const Tile<0, const float> tile(layout, blocks, contest, contest.size - first,
                                        [&](int i) { return first + i; });
        const Lanes backing = tile.fold_each<add>([&](int, int, const auto& rows, Lanes* notes) {
            Lanes offsets[max_inputs];
            // A Gaussian's own samples lie at a squared distance of about `inputs`; only more counts as far.
            const Lanes excess = larger(
                distance(rows, inputs_of<0>(layout), contest.sample->point, offsets) - inputs, Lanes{});
            notes[0] = smaller(excess, splat(1e6F));
            return rows.parameter(real_count_row) * exp(-0.5F * excess, -60.0F);
        });
        for (int i = 0; i < tile.size; ++i) best = backing[i] > best ? backing[i] : best;
        // That squared distance has the variance 2 * inputs.
        const Lanes close = tile.fold_each<add>([&](int, int, const auto& rows, Lanes* notes) {
            return rows.parameter(real_count_row) * exp(notes[0] * notes[0] / (-4.0F * inputs));
        });
        logs += keep_first(tile.size, log(close + 1e-3F));
    }
    return {.best = best, .typical = exp(splat(sum(logs) / static_cast<float>(contest.size)))[0]};
}

// Calls run.operator()<fixed, one_register>(). Small sizes get unrolled code that stays in registers.
template <int fixed = 8, class Run>
void specialise(const Layout& layout, Run run) {
    if constexpr (fixed > 0) {
        if (layout.inputs != fixed) return specialise<fixed - 1>(layout, run);
    }
    if constexpr (width == row_width) {
        if (layout.gaussians <= width) return run.template operator()<fixed, true>();
    }
    run.template operator()<fixed, false>();
}

void condition(const Layout& layout, const float* blocks, const RelevanceTable& table, float volume,
               const Contest& contest) {
    specialise(layout, [&]<int fixed, bool one> {
        condition_tiles<fixed, one>(layout, blocks, table, volume, contest);
    });
}

void absorb(const Layout& layout, float* blocks, const Forgetting& forgetting, const Contest& contest,
            const int* entries, int count) {
    specialise(layout, [&]<int fixed, bool one> {
        absorb_tiles<fixed, one>(layout, blocks, forgetting, contest, entries, count);
    });
}

void refresh(const Layout& layout, float* block) {
    const int inputs = inputs_of<0>(layout);
    for (int r = 0; r < registers_of(layout); ++r) {
        const Rows rows(layout, inputs, block, r);
        for (int v = 0; v < inputs + layout.outputs; ++v) {
            const int row = v < inputs ? input_row(v) : output_row(inputs, v - inputs);
            rows.precision(v) = 1.0F / rows.parameter(row + variance_row);
        }
    }
    specialise(layout, [&]<int fixed, bool> { derive<fixed>(layout, &block, 1); });
}

}  // namespace

extern const Kernels CONTEND_TABLE{.name = CONTEND_NAME,
                                   .condition = condition,
                                   .blend = blend,
                                   .absorb = absorb,
                                   .refresh = refresh,
                                   .pull = pull,
                                   .support = support,
                                   .blend_actions = blend_actions};

}  // namespace contend
