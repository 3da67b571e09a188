// Finds the boxes that contain a point. The faces cut each axis into cells, and each cell holds a bit set
// of the boxes that span it; a query is one binary search per axis and the AND of the sets it finds.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "index/box.hpp"

namespace contend {

class BoxIndex {
  public:
    using Id = std::int32_t;
    using Word = std::uint64_t;

    // A bit per box, without the words that are zero.
    struct Selection {
        std::vector<Word> bits;
        std::vector<std::uint32_t> occupied;  // the number of each word
        std::size_t count = 0;
    };

    explicit BoxIndex(int dimensions) : axes_(dimensions) {}

    [[nodiscard]] std::size_t dimensions() const { return axes_.size(); }
    [[nodiscard]] int size() const { return static_cast<int>(boxes_.size()); }
    [[nodiscard]] const std::vector<Box>& boxes() const { return boxes_; }

    // Ids stay dense: a new box gets the next one, and the last box takes over that of a removed one.
    void insert(const Box& box);
    void remove(Id id);
    void replace(Id id, const Box& box);

    // The boxes that contain these coordinates of the leading axes, such as a state without its action.
    void select(std::span<const double> leading, Selection& selection) const;
    // Writes the selected boxes that also contain the remaining coordinates, and returns their number.
    int list(const Selection& selection, std::span<const double> trailing, Id* ids) const;

  private:
    struct Axis {
        std::vector<double> cuts{-infinity};  // where each cell starts
        std::vector<int> uses{1};             // faces that lie on each cut
        std::vector<Word> cells{0};           // `words_` per cell

        [[nodiscard]] std::size_t cell_at(double coordinate) const;
    };

    [[nodiscard]] const Word* boxes_at(std::size_t axis, double coordinate) const;
    void check(const Box& box) const;
    void use_cuts(const Box& box, int change);
    void use_cut(Axis& axis, double face, int change) const;
    void flip(Id id, const Box& box);
    void widen();

    std::vector<Axis> axes_;
    std::vector<Box> boxes_;
    std::size_t words_ = 1;
};

}  // namespace contend
