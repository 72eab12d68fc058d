#pragma once

#include <cmath>
#include <cstdint>

#include "operators/scalar_math.h"
#include "platform/host_device.h"

namespace scull::core::sequence_pool {

enum { kX, kOutGrad, kSavedMaxIndex };
enum { kOut, kMaxIndex };
enum class Pool { kAverage, kSum, kSqrt, kMax, kFirst, kLast };

struct Params {
  Pool pool;
  float pad_value;
};

// For MAX. The first NaN beats all, wherever it lies.
template <typename T>
constexpr bool Beats(T value, T best) {
  return value > best || (IsNaN(value) && !IsNaN(best));
}

// But for MAX, a pool is a multiple of the sum of some rows.
struct WeightedRows {
  SCULL_HOST_DEVICE WeightedRows(Pool pool, int64_t begin, int64_t end)
      : first(pool == Pool::kLast ? end - 1 : begin),
        count(pool == Pool::kFirst || pool == Pool::kLast ? 1 : end - begin),
        divisor(pool == Pool::kAverage ? static_cast<double>(count)
                : pool == Pool::kSqrt  ? std::sqrt(static_cast<double>(count))
                                       : 1) {}

  int64_t first;
  int64_t count;
  double divisor;
};

}  // namespace scull::core::sequence_pool
