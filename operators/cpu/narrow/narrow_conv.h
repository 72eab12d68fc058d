// Convolutions in int8 and bfloat16. A matrix product is the pointwise convolution of its rows.
//
// They take floats and give floats. Inputs are rounded on their way into the cache, and sums are rescaled in the
// epilogue, so the rest of a plan is the same in every precision.
//
// Unless the model has fixed the levels, they are chosen as the input is read: for each pixel of a pointwise layer, and
// for each line of any other. So a result does not depend on the batch's other items, on tiles or on threads.
#pragma once

#include <optional>
#include <span>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/narrow/rounding.h"

namespace scull::core {

struct NarrowFilter {
  ConvWeights weights;
  std::optional<FixedLevels> input;  // If it is set, the filter holds levels too.
  std::span<const uint8_t> shifts;   // These two are as in LayerChoice.
  std::span<const float> centres;
};

// Only the filter's sizes, the strides, the dilations and `conv.precision` count. 0 if there is no such kernel, and
// else about how many times as fast it is as float32. If the levels are fixed, float32 has to round its input too.
double NarrowSpeedup(const ConvGeometry& conv, bool has_fixed_levels);

void PackNarrowConv(Team& team, const ConvGeometry& conv, const NarrowFilter& filter, Memory& packed);
void NarrowConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// Those two call these, for fixed levels.
void PackInt8Depthwise(const ConvGeometry& conv, const NarrowFilter& filter, Memory& packed);
void Int8Depthwise(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

}  // namespace scull::core
