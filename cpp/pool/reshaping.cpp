// Births, removals and changes of range (section 3.1).
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/dispatch.hpp"
#include "pool/checks.hpp"
#include "pool/pool.hpp"

namespace contend {

namespace {

PoolSettings checked(PoolSettings settings) {
    require_between("forgetting", settings.forgetting.rate, 0, 0.999);
    require_between("memory", settings.forgetting.memory, 1, 1e6);
    require_between("max_memory", settings.forgetting.max_memory, 1, 1e6);
    require_between("staleness", settings.forgetting.staleness, 0, 1);
    require_between("max_miss, squared,", settings.forgetting.max_miss, 0, 1e21);
    require_between("drift", settings.drift, 1, 1e30);
    require_between("maturity", settings.maturity, 1, 1e18);
    require_between("volume", settings.volume, 1e-12, 1e6);
    require_between("initial_weight", settings.initial_weight, 1e-3, 1e6);
    require_between("initial_spread", settings.initial_spread, 1e-4, 10);
    require_between("input_floor", settings.input_floor, 0, 10);
    require_between("broad_inputs", settings.broad_inputs, 0, max_inputs);
    require_between("output_floor", settings.output_floor, 0, 10);
    require_between("taper", settings.taper, 0, 0.5);
    require_between("prior_weight", settings.prior_weight, settings.blend ? 1e-32 : 0, 1);
    require_between("recall", settings.recall, 1, max_recall);
    require_between("the size of the relevance table", settings.relevance.size(), 2, 4096);
    require_between("the step of the relevance table", settings.relevance_step, 1e-6, 1e6);
    require_between("the start of the relevance table", settings.relevance_first, -1e6, 1e6);
    return settings;
}

float squared(float deviation) { return std::max(deviation * deviation, min_variance); }

}  // namespace

Pool::Pool(int inputs, int outputs, PoolSettings settings, std::uint64_t seed)
    : kernels_(&chosen_kernels()),
      settings_(checked(std::move(settings))),
      mixtures_(inputs, outputs, settings_.gaussians),
      index_(inputs),
      frame_(std::vector(inputs + outputs, 0.0), std::vector(inputs + outputs, 0.0)),
      moments_(outputs),
      random_{seed} {
    Workspace work;
    give_birth(Box::everywhere(inputs), std::nullopt, work);
}

void Pool::expect(double mean, double variance) {
    require_between("the expected output", mean, -max_magnitude, max_magnitude);
    require_between("its variance", variance, 0, max_magnitude * max_magnitude);
    std::ranges::fill(moments_, Moments{.mean = mean, .variance = variance});
}

void Pool::restart(const Frame& frame, Workspace& work) {
    require_size("the range", frame.low().size(), variables());
    frame_ = frame;
    mixtures_.clear();
    records_.clear();
    index_ = BoxIndex(inputs());
    give_birth(Box::everywhere(inputs()), std::nullopt, work);
}

void Pool::reframe(const Frame& frame) {
    require_size("the range", frame.low().size(), variables());
    for (CompetitorId id = 0; id < size(); ++id) {
        mixtures_.remap(id, frame_, frame);
        mixtures_.place(id, boxes()[id], frame, settings_.taper);
        kernels_->refresh(mixtures_.layout(), mixtures_.block(id));
    }
    frame_ = frame;
}

void Pool::fence(const Box& limits) {
    require_size("the lower faces", limits.low.size(), inputs());
    require_size("the upper faces", limits.high.size(), inputs());
    for (CompetitorId id = root + 1; id < size(); ++id) {
        Box box = boxes()[id];
        for (int d = 0; d < inputs(); ++d) {
            if (box.low[d] == -infinity && limits.low[d] < box.high[d]) box.low[d] = limits.low[d];
            if (box.high[d] == infinity && limits.high[d] > box.low[d]) box.high[d] = limits.high[d];
        }
        if (box == boxes()[id]) continue;
        index_.replace(id, box);
        mixtures_.place(id, box, frame_, settings_.taper);
    }
}

void Pool::loosen(int competitors) {
    for (CompetitorId id = 0; id < std::min(competitors, size()); ++id) {
        for (int k = 0; k < settings_.gaussians; ++k) {
            const auto gaussian = mixtures_.gaussian(id, k);
            gaussian.weight() = std::min(gaussian.weight(), settings_.initial_weight);
            // A Gaussian that stayed sure of its old value would outweigh those that have met the new one.
            for (int v = inputs(); v < variables(); ++v) {
                const double error =
                    moments_[v - inputs()].latest_squared_error / frame_.unscale_variance(v, 1.0F);
                gaussian.variance(v) =
                    std::max(gaussian.variance(v), static_cast<float>(std::min(4 * error, 1.0)));
            }
        }
        records_[id].samples = std::min(records_[id].samples, settings_.maturity);
        mixtures_.block(id)[mixtures_.layout().count] = static_cast<float>(records_[id].samples);
        kernels_->refresh(mixtures_.layout(), mixtures_.block(id));
    }
    for (Moments& moments : moments_) moments.latest_squared_error = 0.0;
}

void Pool::fade(double kept) {
    require_between("the share kept", kept, 0, 1);
    for (CompetitorId id = 0; id < size(); ++id) {
        for (int k = 0; k < settings_.gaussians; ++k)
            mixtures_.gaussian(id, k).parameter(real_count_row) *= static_cast<float>(kept);
        std::int64_t& samples = records_[id].samples;
        samples = static_cast<std::int64_t>(std::ceil(static_cast<double>(samples) * kept));
        mixtures_.block(id)[mixtures_.layout().count] = static_cast<float>(samples);
    }
}

void Pool::remove(CompetitorId id) {
    check(id);
    if (id == root) throw std::invalid_argument("the root keeps the cover total and cannot be removed");
    index_.remove(id);
    mixtures_.remove(id);
    records_[id] = records_.back();
    records_.pop_back();
}

bool Pool::has(const Box& box) const { return std::ranges::find(boxes(), box) != boxes().end(); }

void Pool::spawn(const Box& box, CompetitorId parent, Workspace& work) {
    check(parent);
    if (!has(box)) give_birth(box, parent, work);
}

CompetitorId Pool::append(const Box& box, const Record& record) {
    const CompetitorId id = size();
    index_.insert(box);
    mixtures_.append();
    records_.push_back(record);
    mixtures_.place(id, box, frame_, settings_.taper);
    mixtures_.block(id)[mixtures_.layout().count] = static_cast<float>(record.samples);
    return id;
}

// The newest comes first, since it is the sample that asked for a birth; the others are shuffled.
std::vector<const double*> Pool::recent_rows_in(const Box& box) {
    std::vector<const double*> rows;
    const std::int64_t kept = std::min<std::int64_t>(rows_seen_, settings_.recall);
    for (std::int64_t age = 0, slot = rows_seen_ % settings_.recall; age < kept; ++age) {
        slot = (slot == 0 ? kept : slot) - 1;
        const double* row = &recent_[slot * recent_width()];
        if (box.contains(row)) rows.push_back(row);
    }
    for (std::size_t i = rows.size(); i > 2; --i) std::swap(rows[i - 1], rows[1 + random_.below(i - 1)]);
    return rows;
}

// The paper draws the Gaussians' inputs uniformly from the box. Recent rows come first here, because data
// from a plant lies on thin sets, where uniform Gaussians would never see a sample. The newborn then learns
// them.
void Pool::give_birth(const Box& box, std::optional<CompetitorId> parent, Workspace& work) {
    const CompetitorId id = append(box, {.samples = 1});

    const std::vector<const double*> rows = recent_rows_in(box);
    for (int d = 0; d < inputs(); ++d) {
        const Extent extent(box, frame_, d);
        const bool broad = d >= inputs() - settings_.broad_inputs;
        mixtures_.floors(id)[d] = squared((broad ? 0.5F : settings_.input_floor) * extent.side());
        for (int k = 0; k < settings_.gaussians; ++k) {
            const auto gaussian = mixtures_.gaussian(id, k);
            gaussian.variance(d) = squared(settings_.initial_spread * extent.side());
            gaussian.mean(d) = k < std::ssize(rows)
                                   ? frame_.scale(d, rows[k][d])
                                   : extent.low + (extent.side() * static_cast<float>(random_.uniform()));
        }
    }
    if (parent) inherit(id, *parent, work);
    for (int k = 0; k < settings_.gaussians; ++k) {
        const auto gaussian = mixtures_.gaussian(id, k);
        gaussian.weight() = settings_.initial_weight;
        for (int v = inputs(); v < variables(); ++v) {
            const Blend unknown = prior(v - inputs());
            mixtures_.floors(id)[v] = squared(settings_.output_floor * std::sqrt(unknown.variance));
            if (!parent) {
                gaussian.mean(v) = unknown.mean;
                gaussian.variance(v) = unknown.variance;
            }
            if (k < std::ssize(rows) && (k == 0 || !parent)) gaussian.mean(v) = frame_.scale(v, rows[k][v]);
        }
    }
    kernels_->refresh(mixtures_.layout(), mixtures_.block(id));
    teach(id, rows, work);
}

// From the last row to the first. Several rows share an E-step, since each alone would wait for the one
// before.
void Pool::teach(CompetitorId id, std::span<const double* const> rows, Workspace& work) {
    while (!rows.empty()) {
        const int count = std::min(
            {static_cast<int>(rows.size()), (settings_.gaussians + 1) / 2, Workspace::max_questions});
        for (Sample& sample : std::span(work.samples).first(count)) {
            const double* row = rows.back();
            rows = rows.first(rows.size() - 1);
            for (int d = 0; d < inputs(); ++d) sample.point[d] = frame_.scale(d, row[d]);
            set_target(row + inputs(), row[variables()], sample);
        }
        const std::span entries(work.learners(count), count);
        std::iota(entries.begin(), entries.end(), 0);
        absorb(question(id, count, work), entries);
        for (int i = 0; i < count; ++i) count_sample(id);
    }
}

// Each Gaussian takes the parent's mean and variance at its centre, and its slopes across its width.
void Pool::inherit(CompetitorId id, CompetitorId parent, Workspace& work) {
    // Calls take(gaussian, variable, mean, variance) with what the parent says `step` away from each centre.
    const auto ask = [&](int input, float step, auto take) {
        for (int first = 0; first < settings_.gaussians; first += Workspace::max_questions) {
            const int count = std::min(settings_.gaussians - first, Workspace::max_questions);
            for (int i = 0; i < count; ++i) {
                for (int d = 0; d < inputs(); ++d)
                    work.samples[i].point[d] = mixtures_.gaussian(id, first + i).mean(d);
                work.samples[i].point[input] += step;
            }
            const Contest answers = question(parent, count, work);
            for (int j = 0; j < outputs(); ++j) {
                for (int i = 0; i < count; ++i) {
                    const std::ptrdiff_t at = (j * answers.stride) + i;
                    take(mixtures_.gaussian(id, first + i), inputs() + j,
                         std::clamp(answers.means[at], -1.0F, 1.0F), answers.variances[at]);
                }
            }
        }
    };
    ask(0, 0.0F, [](Gaussian<float> gaussian, int v, float mean, float variance) {
        gaussian.mean(v) = mean;
        gaussian.variance(v) = std::min(variance, 1.0F);
    });
    for (int d = 0; settings_.inherit_slopes && d < inputs(); ++d) {
        if (frame_.is_constant(d)) continue;
        const float reach = 0.5F * std::sqrt(mixtures_.gaussian(id, 0).variance(d));
        for (const float step : {-reach, reach}) {
            ask(d, step, [&](Gaussian<float> gaussian, int v, float mean, float) {
                gaussian.slope(v, d) += mean / (2.0F * step);
            });
        }
    }
}

}  // namespace contend
