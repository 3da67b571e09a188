#include "model/encoder.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "pool/checks.hpp"

namespace contend {

namespace {

// Puts an entry at the front of a queue of `length` entries, and drops the last.
void push(const double* entry, int width, int length, double* queue) {
    if (length == 0) return;
    const std::ptrdiff_t kept = static_cast<std::ptrdiff_t>(length - 1) * width;
    std::copy_backward(queue, queue + kept, queue + kept + width);
    std::copy_n(entry, width, queue);
}

}  // namespace

Encoder::Encoder(Actions actions, int features, std::vector<int> lines, std::vector<Circle> circles,
                 int past_actions, int past_changes)
    : actions_(std::move(actions)),
      features_(features),
      lines_(std::move(lines)),
      circles_(std::move(circles)),
      past_actions_(past_actions),
      past_changes_(past_changes) {
    require_all_between("the length of a state's part", std::array{features, past_actions, past_changes}, 0,
                        max_inputs);
    held_.resize(features);
    std::iota(held_.begin(), held_.end(), 0);
    const auto claim = [&](int feature) {
        require_size("the uses of a feature", std::erase(held_, feature), 1);
    };
    for (const int line : lines_) claim(line);
    for (const Circle& circle : circles_) {
        claim(circle.x);
        claim(circle.y);
    }
    require_between("the size of a state and an action", state_size() + actions_.code_size(), 1, max_inputs);
}

void Encoder::change(const double* from, const double* to, double* change) const {
    for (const int line : lines_) *change++ = to[line] - from[line];
    for (const Circle& circle : circles_)
        *change++ = std::arg(circle.point(to) * std::conj(circle.point(from)));
}

void Encoder::move(const double* change, double* features) const {
    for (const int line : lines_) features[line] += *change++;
    for (const Circle& circle : circles_) {
        const auto turn =
            static_cast<float>(std::clamp(*change++, -4.0, 4.0));  // float's sine is far quicker
        const std::complex<double> point = circle.point(features);
        const double cos = std::cos(turn);
        const double sin = std::sin(turn);
        features[circle.x] = circle.centre.real() + (point.real() * cos) - (point.imag() * sin);
        features[circle.y] =
            circle.centre.imag() + (((point.imag() * cos) + (point.real() * sin)) * circle.aspect);
    }
}

void Encoder::tangent(const double* from, const double* to, double* offsets) const {
    change(from, to, offsets);
    offsets += coordinates();
    for (const int held : held_) *offsets++ = to[held] - from[held];
    for (int past = features_; past < state_size(); ++past) *offsets++ = to[past] - from[past];
}

void Encoder::displace(const double* offsets, double* state) const {
    move(offsets, state);
    offsets += coordinates();
    for (const int held : held_) state[held] += *offsets++;
    for (int past = features_; past < state_size(); ++past) state[past] += *offsets++;
}

void Encoder::advance(const double* code, const double* reached, double* state) const {
    push(code, actions_.code_size(), past_actions_, state + features_);
    if (past_changes_ > 0) {
        Vector latest;
        change(state, reached, latest.data());
        push(latest.data(), coordinates(), past_changes_, state + changes_start());
    }
    std::copy_n(reached, features_, state);
}

void Encoder::recall(const double* features, const double* history, double* state) const {
    state = std::copy_n(features, features_, state);
    for (int lag = 0; lag < past_actions_; ++lag, history += actions_.size(), state += actions_.code_size()) {
        actions_.encode(history, state);
    }
    for (int lag = 0; lag < past_changes_; ++lag, history += features_, state += coordinates()) {
        change(history, features, state);
        features = history;
    }
}

void Encoder::remember(const double* features, const double* action, double* history) const {
    push(action, actions_.size(), past_actions_, history);
    push(features, features_, past_changes_,
         history + static_cast<std::ptrdiff_t>(past_actions_) * actions_.size());
}

}  // namespace contend
