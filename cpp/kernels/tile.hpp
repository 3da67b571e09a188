// Competitors are taken a tile at a time: inside a mixture a lane is a Gaussian, and after a fold it is a
// competitor of the tile.
#pragma once

#include "kernels/gaussians.hpp"
#include "kernels/kernels.hpp"
#include "kernels/lanes.hpp"

namespace contend {
namespace {

// What conditioning leaves in Contest::gaussians for each register.
enum Note : std::uint8_t { log_density_note, responsibility_note, first_mean_note };

// Up to `width` entries of a contest: those numbered entry(0) to entry(remaining - 1).
template <int fixed, class Float>
class Tile {
  public:
    template <class Entry>
    [[gnu::always_inline]] Tile(const Layout& layout, Float* blocks, const Contest& contest, int remaining,
                                Entry entry)
        : size(remaining < width ? remaining : width), layout_(layout) {
        const std::ptrdiff_t notes_per_entry = registers_of(layout) * notes_per_register();
        for (int i = 0; i < size; ++i) {
            blocks_[i] = blocks + (contest.active[entry(i)] * layout.block_size);
            notes_[i] = &lanes(contest.gaussians) + (entry(i) * notes_per_entry);
            samples_[i] = contest.sample + (entry(i) * contest.sample_step);
        }
    }

    [[nodiscard]] Float* const* blocks() const { return blocks_; }
    [[nodiscard]] const Sample& sample(int competitor) const { return *samples_[competitor]; }

    // Calls visit(competitor, register, rows, notes) for every register of Gaussians.
    template <class Visit>
    [[gnu::always_inline]] void each(Visit visit) const {
        (void)fold_each<add>([&](int i, int r, const Rows<Float>& rows, Lanes* notes) {
            visit(i, r, rows, notes);
            return Lanes{};
        });
    }

    // The same, joining what `visit` returns over the Gaussians of each competitor.
    template <auto join, class Visit>
    [[nodiscard, gnu::always_inline]] Lanes fold_each(Visit visit) const {
        Lanes joined[width];
        int i = 0;
        do {
            Lanes* notes = notes_[i];
            Lanes value{};
            for (int r = 0; r < registers_of(layout_); ++r, notes += notes_per_register()) {
                const Lanes next =
                    visit(i, r, Rows(layout_, inputs_of<fixed>(layout_), blocks_[i], r), notes);
                value = r == 0 ? next : join(value, next);
            }
            joined[i] = value;
        } while (++i < size);
        return fold<join>(joined, size);
    }

    [[nodiscard]] Lanes counts() const {
        Lanes counts = splat(1.0F);
        for (int i = 0; i < size; ++i) counts[i] = blocks_[i][layout_.count];
        return counts;
    }

    // 1 inside the box, falling to 0 at its closed faces, so that the blend does not jump there.
    [[nodiscard]] Lanes tapers() const {
        Lanes margins[width];
        int i = 0;
        do {
            Lanes margin = splat(1.0F);
            for (int d = 0; d < inputs_of<fixed>(layout_); d += width) {
                const float* faces = blocks_[i] + layout_.faces + d;
                const Lanes x = lanes(sample(i).point + d);
                const Lanes depth = smaller(x - lanes(faces), lanes(faces + layout_.face_size) - x);
                margin = smaller(depth * lanes(faces + (2 * layout_.face_size)), margin);
            }
            margins[i] = margin;
        } while (++i < size);
        return larger(fold<smaller>(margins, size), Lanes{});
    }

    const int size;

  private:
    [[nodiscard]] int notes_per_register() const { return first_mean_note + layout_.outputs; }

    const Layout& layout_;
    Float* blocks_[width];
    Lanes* notes_[width];
    const Sample* samples_[width];
};

}  // namespace
}  // namespace contend
