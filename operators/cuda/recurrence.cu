#include "operators/cuda/recurrence.h"

#include "operators/cuda/copies.h"
#include "operators/cuda/gemm.h"

namespace scull::core {
namespace {

SCULL_HOST_DEVICE float Activate(GateActivation activation, float x) {
  if (activation == GateActivation::kSigmoid) return Sigmoid(x);
  if (activation == GateActivation::kTanh) return tanhf(x);
  return activation == GateActivation::kRelu && x < 0 ? 0 : x;
}

// A thread for each element of each sequence's state.
struct CellStep {
  Cell cell;
  Divider size;
  DeviceSequences sequences;
  int64_t step;
  CellStage stage;
  const float* input;
  const float* input_bias;
  CellWeights<const float> weights;
  int64_t product_width;
  const float* products;
  const float* late_products;  // A kResetFirstGru's, of `reset_state`.
  float* reset_state;
  CellState<const float> before;  // The initial state, and from then on the same as `state`.
  CellState<float> state;
  CellTrace<float> trace;

  struct Place {
    int64_t index;
    int64_t sequence;
    int64_t column;
    int64_t row;
    float hidden;
    float memory;
  };

  SCULL_HOST_DEVICE float Input(const Place& at, int gate) const {
    const int64_t column = gate * cell.size + at.column;
    return input[at.row * cell.width() + column] + (input_bias != nullptr ? input_bias[column] : 0);
  }
  SCULL_HOST_DEVICE float Product(const Place& at, int gate) const {
    const int64_t column = gate * cell.size + at.column;
    const float product =
        column < product_width ? products[at.sequence * product_width + column] : late_products[at.index];
    return product + (weights.bias != nullptr ? weights.bias[column] : 0);
  }
  SCULL_HOST_DEVICE float Keep(const Place& at, int gate, float value) const {
    if (trace.gates != nullptr) trace.gates[at.row * cell.width() + gate * cell.size + at.column] = value;
    return value;
  }
  SCULL_HOST_DEVICE float Open(const Place& at, int gate, GateActivation activation, float added = 0) const {
    return Keep(at, gate, Activate(activation, Input(at, gate) + Product(at, gate) + added));
  }
  SCULL_HOST_DEVICE void KeepExtra(const Place& at, float value) const {
    if (trace.extra != nullptr) trace.extra[at.row * cell.size + at.column] = value;
  }

  SCULL_HOST_DEVICE float PeepingGate(const Place& at, int gate, int peephole, float memory) const {
    const float added = weights.peepholes != nullptr ? weights.peepholes[peephole * cell.size + at.column] * memory : 0;
    return Open(at, gate, cell.gate_activation, added);
  }

  SCULL_HOST_DEVICE float Lstm(const Place& at) const {
    const float memory =
        Open(at, cell.candidate, cell.candidate_activation) * PeepingGate(at, cell.input, 0, at.memory) +
        at.memory * PeepingGate(at, cell.forget, 1, at.memory);
    state.memory[at.index] = memory;
    if (trace.memory != nullptr) trace.memory[at.row * cell.size + at.column] = memory;
    const float activated = Activate(cell.memory_activation, memory);
    KeepExtra(at, activated);
    return PeepingGate(at, cell.output, 2, memory) * activated;
  }

  SCULL_HOST_DEVICE float Gru(const Place& at) const {
    const bool resets_product = cell.kind == CellKind::kGru;
    const float hidden = at.hidden;
    const float reset = Open(at, cell.reset, cell.gate_activation);
    const float product = Product(at, cell.candidate);
    KeepExtra(at, resets_product ? product : reset * hidden);
    const float candidate =
        Keep(at, cell.candidate,
             Activate(cell.candidate_activation, Input(at, cell.candidate) + (resets_product ? reset : 1) * product));
    const float update = Open(at, cell.update, cell.gate_activation);
    return cell.update_keeps_state ? candidate + update * (hidden - candidate) : hidden + update * (candidate - hidden);
  }

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [sequence, column] = size.Split(index);
    const Place at{index,
                   sequence,
                   column,
                   sequences.Row(sequence, step),
                   before.hidden[index],
                   before.memory != nullptr ? before.memory[index] : 0};
    if (stage == CellStage::kGates) {
      reset_state[index] = at.row >= 0 ? Open(at, cell.reset, cell.gate_activation) * at.hidden : 0;
    } else if (at.row < 0) {
      state.hidden[index] = at.hidden;
      if (state.memory != nullptr) state.memory[index] = at.memory;
    } else {
      const float hidden = cell.kind == CellKind::kLstm ? Lstm(at)
                           : cell.IsGru()               ? Gru(at)
                                                        : Open(at, cell.candidate, cell.candidate_activation);
      state.hidden[index] = trace.hidden[at.row * trace.hidden_stride + at.column] = hidden;
    }
  }
};

}  // namespace

void CopyOrClear(CudaDevice& gpu, int64_t count, const float* from, float* to) {
  if (to == nullptr) return;
  from != nullptr ? gpu.Copy(to, from, count * sizeof(float)) : Clear(gpu, count, to);
}

void RunCells(CudaDevice& gpu, const Cell& cell, const DeviceSequences& sequences,
              const CellWeights<const float>& weights, const float* input, const float* input_bias,
              CellState<const float> initial, const CellTrace<float>& trace, CellState<float> last) {
  const int64_t count = sequences.count * cell.size;
  const bool has_late_product = cell.kind == CellKind::kResetFirstGru;
  const int64_t width = cell.width() - (has_late_product ? cell.size : 0);
  const DeviceScratch<> hidden(gpu, count);
  const DeviceScratch<> memory(gpu, cell.kind == CellKind::kLstm ? count : 0);
  const DeviceScratch<> products(gpu, sequences.count * width);
  const DeviceScratch<> reset_state(gpu, has_late_product ? count : 0);
  const DeviceScratch<> late_products(gpu, has_late_product ? count : 0);
  if (initial.hidden == nullptr) {
    Clear(gpu, count, hidden.data());
    initial.hidden = hidden.data();
  }
  CellStep body{cell,
                cell.size,
                sequences,
                0,
                CellStage::kState,
                input,
                input_bias,
                weights,
                width,
                products.data(),
                late_products.data(),
                reset_state.data(),
                initial,
                {hidden.data(), memory.data()},
                trace};
  for (; body.step < sequences.steps; ++body.step) {
    Multiply(gpu, {sequences.count, width, cell.size, body.before.hidden, false, weights.matrix, weights.transposed},
             products.data());
    if (has_late_product) {
      body.stage = CellStage::kGates;
      Launch(gpu, count, body);
      Multiply(
          gpu,
          {sequences.count, cell.size, cell.size, reset_state.data(), false, weights.matrix + cell.size * width, false},
          late_products.data());
      body.stage = CellStage::kState;
    }
    Launch(gpu, count, body);
    body.before = {hidden.data(), memory.data()};
  }
  CopyOrClear(gpu, count, body.before.hidden, last.hidden);
  CopyOrClear(gpu, count, body.before.memory, last.memory);
}

}  // namespace scull::core
