#include "operators/cpu/convert.h"

#include "framework/core/half.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/parallel.h"
#include "operators/scalar_math.h"

namespace scull::core {

void ConvertElements(Team& team, int64_t count, DataType from_type, const void* from, DataType to_type, void* to) {
  if (from_type == to_type) return ParallelCopy(team, to, from, count * SizeOf(to_type));
  ParallelForElements(team, count, kScalarElementNs, [&](int64_t begin, int64_t end) {
    if (from_type == DataType::kFloat16 && to_type == DataType::kFloat32) {
      std::transform(static_cast<const uint16_t*>(from) + begin, static_cast<const uint16_t*>(from) + end,
                     static_cast<float*>(to) + begin, FromHalf);
      return;
    }
    if (from_type == DataType::kFloat32 && to_type == DataType::kFloat16) {
      std::transform(static_cast<const float*>(from) + begin, static_cast<const float*>(from) + end,
                     static_cast<uint16_t*>(to) + begin, ToHalf);
      return;
    }
    VisitDataType(from_type, [&]<typename From>(From) {
      VisitDataType(to_type, [&]<typename To>(To) {
        std::transform(static_cast<const From*>(from) + begin, static_cast<const From*>(from) + end,
                       static_cast<To*>(to) + begin, [](From value) { return Convert<To>(value); });
      });
    });
  });
}

}  // namespace scull::core
