// The attributes, shapes and memory layout of rnn and its gradient.
#pragma once

#include "framework/op/op_context.h"
#include "operators/creation/random_engine.h"
#include "operators/rows.h"
#include "operators/sequence/recurrence.h"

namespace scull::core::rnn {

// The first three are also the gradient's outputs.
enum { kInput, kInitial, kWeights, kLengths, kEngine };
enum { kSavedOut = kLengths + 1, kSavedReserve, kOutGrad, kLastGrad };
enum { kOut, kLast, kReserve, kEngineOut };

inline constexpr EngineSlots kEngineSlots = {kEngine, kEngineOut};

enum Weight { kInputMatrix, kHiddenMatrix, kInputBias, kHiddenBias };

struct Params {
  Cell cell;
  int64_t layers;
  int directions;
  float dropout;  // 0 wherever there is none.
  int64_t seed;
};

// A unit is one direction of one layer.
struct Plan {
  int units() const { return layers * directions; }
  int64_t rows() const { return steps * batch; }
  bool HasMemory() const { return cell.kind == CellKind::kLstm; }
  int64_t OutputSize() const { return directions * cell.size; }
  int64_t InputSize(int layer) const { return layer == 0 ? input_size : OutputSize(); }
  // In WeightList, all the matrices come before the biases.
  int IndexOf(int unit, Weight weight) const { return 2 * (weight / 2 * units() + unit) + weight % 2; }

  // The reserve holds each unit's trace, the outputs of all layers but the last, and the dropout mask.
  int64_t TraceWidth() const { return cell.width() + cell.size * (HasMemory() ? 2 : cell.IsGru() ? 1 : 0); }
  int64_t ReservedTrace(int unit) const { return unit * rows() * TraceWidth(); }
  int64_t ReservedOutput(int layer) const { return ReservedTrace(units()) + layer * rows() * OutputSize(); }
  int64_t ReservedMask() const { return ReservedOutput(layers - 1); }
  int64_t ReserveSize() const { return ReservedOutput(drops ? layers : layers - 1); }

  Cell cell;
  int layers;
  int directions;
  int64_t steps;
  int64_t batch;
  int64_t input_size;
  bool drops;
};

template <typename T>
CellState<const T> InputState(const KernelContext& ctx, int slot, int unit) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t offset = unit * plan.batch * plan.cell.size;
  return {Advance(ctx.Input<T>(slot, 0), offset), plan.HasMemory() ? Advance(ctx.Input<T>(slot, 1), offset) : nullptr};
}

template <typename T>
CellState<T> OutputState(const KernelContext& ctx, int slot, int unit) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t offset = unit * plan.batch * plan.cell.size;
  return {Advance(ctx.Output<T>(slot, 0), offset),
          plan.HasMemory() ? Advance(ctx.Output<T>(slot, 1), offset) : nullptr};
}

// The reserve may be null.
template <typename T>
CellTrace<T> Trace(const Plan& plan, int unit, T* output, T* reserve) {
  T* gates = Advance(reserve, plan.ReservedTrace(unit));
  T* extra = plan.cell.kind != CellKind::kSimple ? Advance(gates, plan.rows() * plan.cell.width()) : nullptr;
  return {output + unit % plan.directions * plan.cell.size, plan.OutputSize(),
          plan.HasMemory() ? Advance(extra, plan.rows() * plan.cell.size) : nullptr, gates, extra};
}

std::any Parse(const Attributes& attrs);
void InferShape(ShapeContext& ctx);
void InferGradShape(ShapeContext& ctx);
int64_t Flops(const OpContext& ctx);

}  // namespace scull::core::rnn
