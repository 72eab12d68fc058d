#include "operators/cpu/gemm/typed_gemm.h"

#include <algorithm>

#include "operators/cpu/gemm/gemm.h"
#include "operators/scalar_math.h"

namespace scull::core {

template <typename T>
void TypedGemm(Team& team, int64_t m, int64_t n, int64_t k, const T* a, bool a_transposed, const T* b,
               bool b_transposed, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    Gemm(team, m, n, k, {a, a_transposed}, {b, b_transposed}, 1, out);
  } else if (n > 0) {
    const int64_t b_stride = b_transposed ? k : 1;
    team.ParallelFor(m, static_cast<double>(n * (k + 1)), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        T* sums = out + row * n;
        std::fill_n(sums, n, T{0});
        for (int64_t i = 0; i < k; ++i) {
          const T factor = a[a_transposed ? i * m + row : row * k + i];
          const T* b_row = b + (b_transposed ? i : i * n);
          for (int64_t j = 0; j < n; ++j) sums[j] = Plus(sums[j], Times(factor, b_row[j * b_stride]));
        }
      }
    });
  }
}

template void TypedGemm(Team&, int64_t, int64_t, int64_t, const float*, bool, const float*, bool, float*);
template void TypedGemm(Team&, int64_t, int64_t, int64_t, const double*, bool, const double*, bool, double*);
template void TypedGemm(Team&, int64_t, int64_t, int64_t, const int32_t*, bool, const int32_t*, bool, int32_t*);
template void TypedGemm(Team&, int64_t, int64_t, int64_t, const int64_t*, bool, const int64_t*, bool, int64_t*);

}  // namespace scull::core
