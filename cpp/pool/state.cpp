// A pool as flat arrays. They may come from a damaged file, so every size and value is checked.
#include <algorithm>
#include <bit>

#include "pool/checks.hpp"
#include "pool/pool.hpp"

namespace contend {

namespace {

enum Counter : std::uint8_t { all_rows, real_rows, next_birth, next_review, random_state, counter_count };

template <class Value>
void extend(std::vector<Value>& values, std::span<const Value> more) {
    values.insert(values.end(), more.begin(), more.end());
}

}  // namespace

PoolState Pool::state() const {
    PoolState state;
    extend<double>(state.range, frame_.low());
    extend<double>(state.range, frame_.high());
    for (CompetitorId id = 0; id < size(); ++id) {
        extend<double>(state.boxes, boxes()[id].low);
        extend<double>(state.boxes, boxes()[id].high);
        for (int k = 0; k < settings_.gaussians; ++k) {
            const auto gaussian = mixtures_.gaussian(id, k);
            for (int row = 0; row < mixtures_.parameters(); ++row)
                state.gaussians.push_back(gaussian.parameter(row));
        }
        extend<float>(state.floors, std::span(mixtures_.floors(id), variables()));
        state.counts.insert(state.counts.end(), {records_[id].samples, records_[id].age});
        state.usefulness.push_back(records_[id].usefulness);
    }
    for (const Moments& moments : moments_) {
        state.moments.insert(state.moments.end(), {moments.mean, moments.variance, moments.squared_error,
                                                   moments.latest_squared_error});
    }
    state.recent = recent_;
    state.counters = {rows_seen_, real_rows_seen_, schedule.birth, schedule.review,
                      std::bit_cast<std::int64_t>(random_.state)};
    return state;
}

void Pool::restore(const PoolState& state) {
    const std::size_t competitors = state.usefulness.size();
    const std::size_t dimensions = inputs();
    const std::size_t columns = variables();
    // Ctrl-C may fall between three births and the removals that make room for them.
    require_between("the number of competitors", competitors, 1, competitor_limit + 3);
    require_size("range", state.range.size(), 2 * columns);
    require_size("boxes", state.boxes.size(), competitors * 2 * dimensions);
    require_size("gaussians", state.gaussians.size(),
                 competitors * settings_.gaussians * mixtures_.parameters());
    require_size("floors", state.floors.size(), competitors * columns);
    require_size("counts", state.counts.size(), competitors * 2);
    require_size("moments", state.moments.size(), moments_.size() * 4);
    require_size("counters", state.counters.size(), counter_count);
    require_all_between("a counter", std::span(state.counters).first(random_state), 0, 0x1p62);
    require_size("recent", state.recent.size(),
                 std::min<std::int64_t>(state.counters[all_rows], settings_.recall) * recent_width());
    require_all_between("a Gaussian's parameter", state.gaussians, -1e30, 1e30);
    require_all_between("a floor", state.floors, min_variance, max_parameter);
    require_all_between("a count", state.counts, 0, 0x1p62);
    require_all_between("a usefulness", state.usefulness, 0, 1);
    require_all_between("a recent value", state.recent, -max_magnitude, max_magnitude);

    Pool pool(inputs(), outputs(), settings_, 0);
    const auto take = [](auto& source, std::size_t count) {
        source += count;
        return std::vector(source - count, source);
    };
    const double* range = state.range.data();
    pool.frame_ = Frame{take(range, columns), take(range, columns)};
    pool.mixtures_.clear();
    pool.records_.clear();
    pool.index_ = BoxIndex(inputs());
    const double* faces = state.boxes.data();
    const float* parameter = state.gaussians.data();
    for (std::size_t i = 0; i < competitors; ++i) {
        const CompetitorId id = pool.append({.low = take(faces, dimensions), .high = take(faces, dimensions)},
                                            {.samples = state.counts[2 * i],
                                             .age = state.counts[(2 * i) + 1],
                                             .usefulness = state.usefulness[i]});
        for (int k = 0; k < settings_.gaussians; ++k) {
            const auto gaussian = pool.mixtures_.gaussian(id, k);
            for (int row = 0; row < mixtures_.parameters(); ++row) gaussian.parameter(row) = *parameter++;
            require_between("a Gaussian's weight", gaussian.weight(), 1e-12, 1e12);
            for (int v = 0; v < variables(); ++v)
                require_between("a variance", gaussian.variance(v), min_variance, 1e30);
        }
        std::copy_n(&state.floors[i * columns], columns, pool.mixtures_.floors(id));
        kernels_->refresh(mixtures_.layout(), pool.mixtures_.block(id));
    }
    if (pool.boxes()[root] != Box::everywhere(inputs()))
        throw std::invalid_argument("the first box must cover all of space");
    for (std::size_t j = 0; j < moments_.size(); ++j) {
        const double* moments = &state.moments[4 * j];
        require_between("an output's mean", moments[0], -max_magnitude, max_magnitude);
        require_all_between("a squared error", std::span(moments + 1, 3), 0, 1e250);
        pool.moments_[j] = {.mean = moments[0],
                            .variance = moments[1],
                            .squared_error = moments[2],
                            .latest_squared_error = moments[3]};
    }
    pool.recent_ = state.recent;
    pool.rows_seen_ = state.counters[all_rows];
    pool.real_rows_seen_ = state.counters[real_rows];
    pool.schedule = {.birth = state.counters[next_birth], .review = state.counters[next_review]};
    pool.random_.state = std::bit_cast<std::uint64_t>(state.counters[random_state]);
    *this = std::move(pool);
}

}  // namespace contend
