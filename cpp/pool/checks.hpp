// Argument checks whose messages name the value at fault.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string_view>

namespace contend {

// The index takes memory with the square of their number.
inline constexpr int competitor_limit = 10'000;

// NaN fails too.
template <class Number>
void require_between(std::string_view name, Number value, double least, double most) {
    if (least <= static_cast<double>(value) && static_cast<double>(value) <= most) return;
    std::ostringstream message;
    message << name << " must be between " << least << " and " << most << ", got " << value;
    throw std::invalid_argument(message.str());
}

inline void require_size(std::string_view name, std::size_t size, std::size_t expected) {
    if (size == expected) return;
    std::ostringstream message;
    message << name << " must hold " << expected << " values, got " << size;
    throw std::invalid_argument(message.str());
}

template <class Values>
void require_all_between(std::string_view name, const Values& values, double least, double most) {
    for (const auto value : values) require_between(name, value, least, most);
}

}  // namespace contend
