// Winograd's transforms mix all 36 pixels under a tile, and rely on them to cancel again. A NaN, an infinity or a
// no-data value such as -3.4e38 does not, and would spoil outputs whose windows never meet it. Such tiles are made by
// the direct sum.
#pragma once

#include <span>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/gemm/gemm_kernel.h"

namespace scull::core {

// The rounding of smaller values is harmless, so only tiles that reach this are looked at closely.
inline constexpr float kLeastOutlier = 4096;

// Where a tile of 4x4 outputs begins.
struct TileCorner {
  int64_t image;
  int64_t y;
  int64_t x;
};

// Whether one of some pixels is not finite, could overflow, or dwarfs another. Those in the padding are null.
bool HasOutlierAmong(int64_t pixels, FunctionRef<const float*(int64_t)> pixel_at, int64_t channels, float most_contrast,
                     bool has_empty_windows);
// The same for those under such a tile.
bool HasOutlier(const ConvGeometry& conv, const float* in, const TileCorner& tile);

// The operands are packed for Winograd, with the matrix at each point in `layout`.
void ConvolveTilesDirectly(Team& team, const ConvGeometry& conv, const ConvOperands& operands,
                           const PanelLayout& layout, std::span<const TileCorner> tiles);

}  // namespace scull::core
