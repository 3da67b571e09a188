#include "index/box_index.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>
#include <utility>

namespace contend {

namespace {
constexpr int word_bits = 64;
}

std::size_t BoxIndex::Axis::cell_at(double coordinate) const {
    std::size_t cell = 0;  // a search without branches: they would be mispredicted half the time
    for (std::size_t span = cuts.size(); span > 1; span -= span / 2) {
        cell += cuts[cell + (span / 2)] <= coordinate ? span / 2 : 0;
    }
    return cell;
}

const BoxIndex::Word* BoxIndex::boxes_at(std::size_t axis, double coordinate) const {
    return &axes_[axis].cells[axes_[axis].cell_at(coordinate) * words_];
}

void BoxIndex::select(std::span<const double> leading, Selection& selection) const {
    const std::size_t words = words_;
    selection.bits.resize(words);
    selection.occupied.resize(words);
    Word* bits = selection.bits.data();
    if (leading.empty()) std::fill_n(bits, words, ~Word{0});
    const Word* so_far = leading.empty() ? bits : boxes_at(0, leading[0]);
    for (std::size_t d = 1; d + 1 < leading.size(); ++d, so_far = bits) {
        const Word* cell = boxes_at(d, leading[d]);
        for (std::size_t w = 0; w < words; ++w) bits[w] = so_far[w] & cell[w];
    }
    // Among thousands of boxes most words end up empty, at places that no branch predictor could learn.
    const Word* last = leading.empty() ? bits : boxes_at(leading.size() - 1, leading.back());
    std::uint32_t* occupied = selection.occupied.data();
    std::size_t count = 0;
    for (std::size_t w = 0; w < words; ++w) {
        const Word word = so_far[w] & last[w];
        bits[count] = word;
        occupied[count] = static_cast<std::uint32_t>(w);
        count += word != 0 ? 1 : 0;
    }
    selection.count = count;
}

int BoxIndex::list(const Selection& selection, std::span<const double> trailing, Id* ids) const {
    const std::size_t first = axes_.size() - trailing.size();
    int count = 0;
    for (std::size_t i = 0; i < selection.count; ++i) {
        const std::size_t w = selection.occupied[i];
        Word word = selection.bits[i];
        for (std::size_t d = 0; d < trailing.size() && word != 0; ++d)
            word &= boxes_at(first + d, trailing[d])[w];
        for (; word != 0; word &= word - 1)
            ids[count++] = static_cast<Id>(w * word_bits) + std::countr_zero(word);
    }
    return count;
}

void BoxIndex::check(const Box& box) const {
    if (box.low.size() != axes_.size() || box.high.size() != axes_.size()) {
        throw std::invalid_argument("a box needs " + std::to_string(axes_.size()) +
                                    " lower and upper faces, got " + std::to_string(box.low.size()) +
                                    " and " + std::to_string(box.high.size()));
    }
    for (std::size_t d = 0; d < axes_.size(); ++d) {
        if (!(box.low[d] < box.high[d]))
            throw std::invalid_argument("the box is empty along input " + std::to_string(d));
    }
}

void BoxIndex::insert(const Box& box) {
    check(box);
    if (boxes_.size() == words_ * word_bits) widen();
    use_cuts(box, +1);
    flip(size(), box);
    boxes_.push_back(box);
}

void BoxIndex::replace(Id id, const Box& box) {
    check(box);
    flip(id, boxes_.at(id));
    use_cuts(box, +1);
    flip(id, box);
    use_cuts(std::exchange(boxes_[id], box), -1);
}

void BoxIndex::remove(Id id) {
    const Box removed = boxes_.at(id);
    const Id last = size() - 1;
    flip(id, removed);
    if (id != last) {
        flip(last, boxes_[last]);
        flip(id, boxes_[last]);
        boxes_[id] = boxes_[last];
    }
    boxes_.pop_back();
    use_cuts(removed, -1);
}

void BoxIndex::use_cuts(const Box& box, int change) {
    for (std::size_t d = 0; d < axes_.size(); ++d) {
        use_cut(axes_[d], box.low[d], change);
        use_cut(axes_[d], box.high[d], change);
    }
}

// A cut exists for as long as a face lies on it, so an endless turnover of boxes takes bounded memory.
void BoxIndex::use_cut(Axis& axis, double face, int change) const {
    if (face == infinity) return;
    const auto words = static_cast<std::ptrdiff_t>(words_);
    auto cell = static_cast<std::ptrdiff_t>(axis.cell_at(face));
    if (axis.cuts[cell] != face) {
        const std::vector<Word> spanning(axis.cells.begin() + (cell * words),
                                         axis.cells.begin() + ((cell + 1) * words));
        ++cell;
        axis.cuts.insert(axis.cuts.begin() + cell, face);
        axis.uses.insert(axis.uses.begin() + cell, 0);
        axis.cells.insert(axis.cells.begin() + (cell * words), spanning.begin(), spanning.end());
    }
    axis.uses[cell] += change;
    if (axis.uses[cell] == 0) {
        axis.cuts.erase(axis.cuts.begin() + cell);
        axis.uses.erase(axis.uses.begin() + cell);
        axis.cells.erase(axis.cells.begin() + (cell * words), axis.cells.begin() + ((cell + 1) * words));
    }
}

void BoxIndex::flip(Id id, const Box& box) {
    for (std::size_t d = 0; d < axes_.size(); ++d) {
        Axis& axis = axes_[d];
        for (auto cell = axis.cell_at(box.low[d]); cell < axis.cuts.size() && axis.cuts[cell] < box.high[d];
             ++cell) {
            axis.cells[(cell * words_) + (id / word_bits)] ^= Word{1} << (id % word_bits);
        }
    }
}

void BoxIndex::widen() {
    const std::size_t wider = words_ + 1 + (words_ / 8);
    for (Axis& axis : axes_) {
        std::vector<Word> cells(axis.cuts.size() * wider);
        for (std::size_t cell = 0; cell < axis.cuts.size(); ++cell) {
            std::copy_n(&axis.cells[cell * words_], words_, &cells[cell * wider]);
        }
        axis.cells = std::move(cells);
    }
    words_ = wider;
}

}  // namespace contend
