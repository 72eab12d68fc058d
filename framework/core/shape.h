// A short list of sizes, or of strides, held inline.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace scull::core {

// Paddle's limit is 9, and an XShape output has one more.
inline constexpr int kMaxRank = 10;

class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  int64_t back() const { return dims_[rank_ - 1]; }
  void push_back(int64_t dim);

  // The product of the sizes on axes [from, to).
  int64_t Product(int from, int to) const {
    int64_t product = 1;
    for (int axis = from; axis < to; ++axis) product *= dims_[axis];
    return product;
  }
  int64_t numel() const { return Product(0, rank_); }
  Shape Axes(int from, int to) const { return Shape(std::span(begin() + from, begin() + to)); }

  // Counts a negative axis from the end, and throws if there is no such axis.
  int ResolveAxis(int64_t axis) const;

  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
  std::string ToString() const;

 private:
  std::array<int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

}  // namespace scull::core

template <>
struct fmt::formatter<scull::core::Shape> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const scull::core::Shape& shape, format_context& context) const {
    return fmt::format_to(context.out(), "{}", shape.ToString());
  }
};
