// Weights of [depth, columns] and a bias for each column, arranged once for many products. For float and double.
#pragma once

#include <cstdint>

#include "platform/threads/team.h"

namespace scull::core {

template <typename T>
struct PackedMatrix {
  // A multiple of a cache line, so that matrices may follow one another.
  int64_t Elements() const;
  // The bias may be null.
  void Pack(Team& team, const T* weights, bool transposed, const T* bias, T* packed) const;
  // out[rows, columns] = in[rows, depth] * weights + bias.
  void Multiply(Team& team, const T* packed, int64_t rows, const T* in, T* out) const;

  int64_t depth;
  int64_t columns;
};

}  // namespace scull::core
