#include "operators/cpu/gates.h"

#include <cmath>

#include "operators/cpu/unary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gates.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/typed_simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <typename T>
void Activate(GateActivation activation, int64_t count, T* values) {
  if (activation == GateActivation::kIdentity) return;
  const bool is_tanh = activation == GateActivation::kTanh;
  if (activation == GateActivation::kRelu) {
    ForEachVectorOf<T>(count, [&](auto at) HWY_ATTR {
      at.Store(IfThenElse(at.Load(values) < SplatAs<T>(0), SplatAs<T>(0), at.Load(values)), values);
    });
  } else if constexpr (std::is_same_v<T, float>) {
    ApplyFunction(is_tanh ? VectorFunction::kTanh : VectorFunction::kSigmoid, 0, count, values, values);
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = is_tanh ? std::tanh(values[i]) : 1 / (1 + std::exp(-values[i]));
  }
}

// The gradient of an activation's argument, given its result and that result's gradient.
template <typename T, typename V>
HWY_INLINE V Through(GateActivation activation, V result, V gradient) {
  if (activation == GateActivation::kSigmoid) return gradient * result * (SplatAs<T>(1) - result);
  if (activation == GateActivation::kTanh) return gradient * (SplatAs<T>(1) - result * result);
  if (activation == GateActivation::kRelu) return IfThenElse(SplatAs<T>(0) < result, gradient, SplatAs<T>(0));
  return gradient;
}

// Works out the gate at `place`, adding x * y to its argument unless x is null.
template <typename T>
const T* OpenGate(const Cell& cell, const ForwardRow<T>& row, int place, GateActivation activation,
                  const T* x = nullptr, const T* y = nullptr) {
  const int64_t start = place * cell.size;
  T* gate = row.gates + start;
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    const auto sum = at.Load(row.input + start) + at.Load(row.product + start);
    at.Store(x != nullptr ? MulAdd(at.Load(x), at.Load(y), sum) : sum, gate);
  });
  Activate(activation, cell.size, gate);
  return gate;
}

template <typename T>
void LstmForward(const Cell& cell, const ForwardRow<T>& row) {
  const auto open = [&](int place, int peephole) HWY_ATTR {
    const T* weights = row.peepholes != nullptr ? row.peepholes + peephole * cell.size : nullptr;
    return OpenGate<T>(cell, row, place, cell.gate_activation, weights, row.memory);
  };
  const T* candidate = OpenGate(cell, row, cell.candidate, cell.candidate_activation);
  const T* input = open(cell.input, 0);
  const T* forget = open(cell.forget, 1);
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    const auto memory = MulAdd(at.Load(candidate), at.Load(input), at.Load(row.memory) * at.Load(forget));
    at.Store(memory, row.memory);
    at.Store(memory, row.extra);
  });
  const T* output = open(cell.output, 2);
  Activate(cell.memory_activation, cell.size, row.extra);
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR { at.Store(at.Load(output) * at.Load(row.extra), row.hidden); });
}

template <typename T>
void GruGatesForward(const Cell& cell, const ForwardRow<T>& row) {
  OpenGate(cell, row, cell.update, cell.gate_activation);
  const T* reset = OpenGate(cell, row, cell.reset, cell.gate_activation);
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    at.Store(cell.kind == CellKind::kGru ? at.Load(row.candidate_product) : at.Load(reset) * at.Load(row.hidden),
             row.extra);
  });
}

template <typename T>
void GruStateForward(const Cell& cell, const ForwardRow<T>& row) {
  T* candidate = row.gates + cell.candidate * cell.size;
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    auto product = at.Load(row.candidate_product);
    if (cell.kind == CellKind::kGru) product = product * at.Load(row.gates + cell.reset * cell.size);
    at.Store(at.Load(row.input + cell.candidate * cell.size) + product, candidate);
  });
  Activate(cell.candidate_activation, cell.size, candidate);
  const T* shut = cell.update_keeps_state ? candidate : row.hidden;
  const T* open = cell.update_keeps_state ? row.hidden : candidate;
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    const auto update = at.Load(row.gates + cell.update * cell.size);
    at.Store(MulAdd(update, at.Load(open) - at.Load(shut), at.Load(shut)), row.hidden);
  });
}

template <typename T>
void Forward(const Cell& cell, CellStage stage, const ForwardRow<T>& row) {
  if (cell.IsGru()) return stage == CellStage::kGates ? GruGatesForward(cell, row) : GruStateForward(cell, row);
  if (cell.kind == CellKind::kLstm) return LstmForward(cell, row);
  std::memcpy(row.hidden, OpenGate(cell, row, cell.candidate, cell.candidate_activation), cell.size * sizeof(T));
}

template <typename T>
void LstmBackward(const Cell& cell, const BackwardRow<T>& row) {
  const int64_t size = cell.size;
  ForEachVectorOf<T>(size, [&](auto at) HWY_ATTR {
    const auto gate = [&](int place) HWY_ATTR { return at.Load(row.gates + place * size); };
    const auto peephole = [&](int index) HWY_ATTR {
      return row.peepholes != nullptr ? at.Load(row.peepholes + index * size) : SplatAs<T>(0);
    };
    const auto hidden_grad = at.Load(row.hidden_grad);
    const auto activated = at.Load(row.extra);
    const auto output_grad = Through<T>(cell.gate_activation, gate(cell.output), hidden_grad * activated);
    const auto memory_grad = at.Load(row.memory_grad) + output_grad * peephole(2) +
                             Through<T>(cell.memory_activation, activated, hidden_grad * gate(cell.output));
    const auto input_grad = Through<T>(cell.gate_activation, gate(cell.input), memory_grad * gate(cell.candidate));
    const auto forget_grad =
        Through<T>(cell.gate_activation, gate(cell.forget), memory_grad * at.Load(row.previous_memory));
    at.Store(Through<T>(cell.candidate_activation, gate(cell.candidate), memory_grad * gate(cell.input)),
             row.gates_grad + cell.candidate * size);
    at.Store(input_grad, row.gates_grad + cell.input * size);
    at.Store(forget_grad, row.gates_grad + cell.forget * size);
    at.Store(output_grad, row.gates_grad + cell.output * size);
    at.Store(memory_grad * gate(cell.forget) + input_grad * peephole(0) + forget_grad * peephole(1), row.memory_grad);
    at.Store(SplatAs<T>(0), row.hidden_grad);
  });
}

template <typename T>
void GruStateBackward(const Cell& cell, const BackwardRow<T>& row) {
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    const auto update = at.Load(row.gates + cell.update * cell.size);
    const auto candidate = at.Load(row.gates + cell.candidate * cell.size);
    const auto previous = at.Load(row.previous_hidden);
    const auto gradient = at.Load(row.hidden_grad);
    const auto share = cell.update_keeps_state ? SplatAs<T>(1) - update : update;
    const auto swing = cell.update_keeps_state ? previous - candidate : candidate - previous;
    at.Store(Through<T>(cell.gate_activation, update, gradient * swing), row.gates_grad + cell.update * cell.size);
    at.Store(Through<T>(cell.candidate_activation, candidate, gradient * share),
             row.gates_grad + cell.candidate * cell.size);
    at.Store(gradient * (SplatAs<T>(1) - share), row.hidden_grad);
  });
}

template <typename T>
void GruGatesBackward(const Cell& cell, const BackwardRow<T>& row) {
  T* reset_grad = row.gates_grad + cell.reset * cell.size;
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    const auto reset = at.Load(row.gates + cell.reset * cell.size);
    if (cell.kind == CellKind::kGru) {
      const auto gradient = at.Load(row.gates_grad + cell.candidate * cell.size);
      at.Store(Through<T>(cell.gate_activation, reset, gradient * at.Load(row.extra)), reset_grad);
      at.Store(gradient * reset, row.extra_grad);
    } else {
      const auto gradient = at.Load(row.extra_grad);
      at.Store(Through<T>(cell.gate_activation, reset, gradient * at.Load(row.previous_hidden)), reset_grad);
      at.Store(MulAdd(gradient, reset, at.Load(row.hidden_grad)), row.hidden_grad);
    }
  });
}

template <typename T>
void Backward(const Cell& cell, CellStage stage, const BackwardRow<T>& row) {
  if (cell.IsGru()) return stage == CellStage::kGates ? GruGatesBackward(cell, row) : GruStateBackward(cell, row);
  if (cell.kind == CellKind::kLstm) return LstmBackward(cell, row);
  ForEachVectorOf<T>(cell.size, [&](auto at) HWY_ATTR {
    at.Store(Through<T>(cell.candidate_activation, at.Load(row.gates), at.Load(row.hidden_grad)), row.gates_grad);
    at.Store(SplatAs<T>(0), row.hidden_grad);
  });
}

}  // namespace

void FloatStepForward(const Cell& cell, CellStage stage, const ForwardRow<float>& row) { Forward(cell, stage, row); }
void FloatStepBackward(const Cell& cell, CellStage stage, const BackwardRow<float>& row) { Backward(cell, stage, row); }

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(FloatStepForward);
HWY_EXPORT(FloatStepBackward);

void StepForward(const Cell& cell, CellStage stage, const ForwardRow<float>& row) {
  HWY_DYNAMIC_DISPATCH(FloatStepForward)(cell, stage, row);
}

void StepForward(const Cell& cell, CellStage stage, const ForwardRow<double>& row) {
  HWY_STATIC_DISPATCH(Forward)(cell, stage, row);
}

void StepBackward(const Cell& cell, CellStage stage, const BackwardRow<float>& row) {
  HWY_DYNAMIC_DISPATCH(FloatStepBackward)(cell, stage, row);
}

void StepBackward(const Cell& cell, CellStage stage, const BackwardRow<double>& row) {
  HWY_STATIC_DISPATCH(Backward)(cell, stage, row);
}

}  // namespace scull::core
#endif
