#pragma once

#include "framework/piece_rule.h"
#include "operators/cpu/convolution.h"

namespace scull::core {

// The three parts of a convolution's PieceRule.
int64_t ConvGrain(const ConvGeometry& conv);
Piece ConvInputOf(const ConvGeometry& conv, Piece piece);
void ConvolvePiece(const ConvGeometry& conv, const ConvOperands& operands, Piece piece);

}  // namespace scull::core
