#include "operators/cpu/convert.h"

#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/parallel.h"
#include "operators/scalar_math.h"

namespace scull::core {

void ConvertElements(Team& team, int64_t count, DataType from_type, const void* from, DataType to_type, void* to) {
  if (from_type == to_type) return ParallelCopy(team, to, from, count * SizeOf(to_type));
  ParallelForElements(team, count, kScalarElementNs, [&](int64_t begin, int64_t end) {
    VisitDataType(from_type, [&]<typename From>(From) {
      VisitDataType(to_type, [&]<typename To>(To) {
        std::transform(static_cast<const From*>(from) + begin, static_cast<const From*>(from) + end,
                       static_cast<To*>(to) + begin, [](From value) { return Convert<To>(value); });
      });
    });
  });
}

}  // namespace scull::core
