// What the vector kernels read and write. Plain data only: an inline function here would be compiled
// once per instruction set, and the linker could hand the widest copy to a CPU that cannot run it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace contend {

using CompetitorId = std::int32_t;

inline constexpr int max_inputs = 48;
inline constexpr int max_outputs = 48;
inline constexpr int max_fused_gaussians = 64;

// Gaussians are stored in groups, one per lane; a row is one number of each Gaussian in the group.
inline constexpr std::ptrdiff_t row_width = 16;

// A group starts with these rows. One row of precisions per variable follows, and then the parameters:
// weight, real count and, for each variable, its mean, its variance given the inputs before it, and its
// slopes on those inputs. That is the factor Sigma^-1 = U' D^-1 U, with outputs independent given the input.
enum DerivedRow : std::uint8_t { log_input_peak_row, log_output_peak_row, first_precision_row };
enum ParameterRow : std::uint8_t { weight_row, real_count_row, first_variable_row };
enum VariableRow : std::uint8_t { mean_row, variance_row, first_slope_row };

// Where things lie in one competitor's block of floats. The groups come first.
struct Layout {
    int inputs;
    int outputs;
    int gaussians;
    std::ptrdiff_t group_size;
    std::ptrdiff_t faces;      // lower faces, upper faces and taper slopes of the box...
    std::ptrdiff_t face_size;  // ...each padded to whole rows
    std::ptrdiff_t floors;     // least variance of each variable
    std::ptrdiff_t count;      // n
    std::ptrdiff_t block_size;
};

// log(chi2_alpha(n - 1) / (n - 1)) at even steps of log n; its first step continues downwards.
struct RelevanceTable {
    const float* values;
    int size;
    float first;
    float inverse_step;
};

// How EM weighs a sample against the past: lambda = 1 - (1 - rate) / min(rate * n + memory, max_memory)
struct Forgetting {
    float rate;
    float memory;
    float max_memory;
    float staleness;  // 0: a Gaussian forgets where it explains (x, y); 1: wherever it claims x
    float max_miss;   // the E-step counts no output as more squared deviations away than this
};

// In scaled units. A query needs the point alone.
struct alignas(64) Sample {
    float point[max_inputs];  // any finite numbers follow the inputs
    float target[max_outputs];
    float real;  // 1 if it counts as experience, else 0
    float weight = 1.0F;
};

// The active competitors at one input, and what each of them says there. Arrays are padded to whole rows.
// To put many questions to one competitor, list it many times and give each entry a sample of its own.
struct Contest {
    const Sample* sample;
    std::ptrdiff_t sample_step;  // from entry to entry: 0 or 1
    const CompetitorId* active;
    int size;
    std::ptrdiff_t stride;  // between outputs in `means` and `variances`
    float* means;           // (13)
    float* variances;       // (14)
    float* log_samples;     // log of (15)
    float* log_relevances;  // log of (11)
    float* weights;         // the chi-square factor of (11), tapered towards the faces of the box
    float* gaussians;       // per Gaussian: log density, input responsibility and conditional means
};

// One output of the whole pool.
struct Blend {
    float mean;
    float variance;
    float relevance;  // summed over everything blended
};

// The real samples behind the Gaussians near a point.
struct Support {
    float best;     // of any competitor; it fades slowly, so it can guide a search
    float typical;  // the geometric mean, of close Gaussians only; it shows holes that a wide one spans
};

// Scaled actions that complete one state, and room for the blend at each. Arrays are padded to whole rows.
struct Choices {
    const float* actions;
    int first_input;  // that is part of the action
    int count;
    std::ptrdiff_t stride;  // between the action's dimensions
    float* means;
    float* variances;
};

// How much a blend changes with one competitor's mean, its variance and the log of its density.
struct Pull {
    float mean;
    float variance;
    float log_density;
};

struct Kernels {
    const char* name;
    // Fills `contest` from its point and its active competitors.
    void (*condition)(const Layout&, const float* blocks, const RelevanceTable&, float volume,
                      const Contest&);
    // Mixes the competitors' opinions of one output into a prior.
    Blend (*blend)(const Contest&, int output, Blend prior);
    // One EM step for some entries of a conditioned contest.
    void (*absorb)(const Layout&, float* blocks, const Forgetting&, const Contest&, const int* entries,
                   int count);
    // Recomputes the derived rows after the parameters were set from outside.
    void (*refresh)(const Layout&, float* block);
    // Adds the gradient of one entry's part in a blend, in scaled units, to `sums`: a row for each input.
    void (*pull)(const Layout&, const float* blocks, const Contest&, int entry, int output, Pull,
                 float* sums);
    Support (*support)(const Layout&, const float* blocks, const Contest&);
    // `condition` and `blend` in one, for many actions; the contest holds those active for the state.
    void (*blend_actions)(const Layout&, const float* blocks, const RelevanceTable&, float volume,
                          const Contest&, const Choices&, Blend prior);
};

}  // namespace contend
