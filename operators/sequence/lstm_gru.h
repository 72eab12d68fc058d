#pragma once

#include <vector>

#include "framework/op/op_context.h"
#include "operators/sequence/recurrence.h"

namespace scull::core::lstm_gru {

// All six ops keep their slots in these orders. The gradients' outputs are in that of the inputs.
enum { kInput, kWeights, kBias, kH0, kC0, kHiddenGrad, kSavedGates, kSavedExtra, kSavedHidden, kSavedMemory };
enum { kHidden, kGates, kExtra, kMemory };

struct Params {
  Cell cell;  // But for its size.
  bool reverse = false;
  bool peepholes = false;
  bool one_step = false;
};

struct Plan {
  Cell cell;
  std::vector<Lane> lanes;
};

// The peepholes come at the end of the bias.
template <typename T>
CellWeights<T> WeightsOf(const KernelContext& ctx, T* matrix, T* bias) {
  const bool peepholes = ctx.params<Params>().peepholes && bias != nullptr;
  return {matrix, bias, peepholes ? bias + ctx.InputShape(kWeights)[1] : nullptr};
}

}  // namespace scull::core::lstm_gru
