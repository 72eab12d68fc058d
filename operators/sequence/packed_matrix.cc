#include "operators/sequence/packed_matrix.h"

#include "operators/cpu/gemm/gemm.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/rows.h"
#include "platform/arithmetic.h"

namespace scull::core {

template <typename T>
int64_t PackedMatrix<T>::Elements() const {
  const int64_t elements = std::is_same_v<T, float> ? PanelLayout(depth, columns).floats() : (depth + 1) * columns;
  return RoundUp(elements, kCacheLineBytes / sizeof(T));
}

template <typename T>
void PackedMatrix<T>::Pack(Team& team, const T* weights, bool transposed, const T* bias, T* packed) const {
  if constexpr (std::is_same_v<T, float>) {
    PackMatrix(team, {weights, transposed}, 1, PanelLayout(depth, columns), packed, bias);
  } else {
    const int64_t depth_stride = transposed ? 1 : columns;
    const int64_t column_stride = transposed ? depth : 1;
    for (int64_t n = 0; n < columns; ++n) {
      packed[n] = bias != nullptr ? bias[n] : 0;
      for (int64_t k = 0; k < depth; ++k) packed[(k + 1) * columns + n] = weights[k * depth_stride + n * column_stride];
    }
  }
}

template <typename T>
void PackedMatrix<T>::Multiply(Team& team, const T* packed, int64_t rows, const T* in, T* out) const {
  if constexpr (std::is_same_v<T, float>) {
    GemmPacked(team, rows, {in}, PanelLayout(depth, columns), packed, out);
  } else {
    TypedGemm(team, rows, columns, depth, in, false, packed + columns, false, out);
    for (int64_t row = 0; row < rows; ++row) AddRow(packed, columns, out + row * columns);
  }
}

template struct PackedMatrix<float>;
template struct PackedMatrix<double>;

}  // namespace scull::core
