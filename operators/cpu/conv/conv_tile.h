#pragma once

#include "framework/op/tile_rule.h"
#include "operators/cpu/conv/convolution.h"

namespace scull::core {

// The three parts of a convolution's TileRule.
int64_t ConvGrain(const ConvGeometry& conv);
Tile ConvInputOf(const ConvGeometry& conv, Tile tile);
void ConvolveTile(const ConvGeometry& conv, const ConvOperands& operands, Tile tile);

}  // namespace scull::core
