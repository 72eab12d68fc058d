#include "operators/cuda/copies.h"
#include "operators/cuda/gemm.h"
#include "operators/cuda/recurrence.h"
#include "operators/cuda/reductions.h"

namespace scull::core {
namespace {

// The gradient of an activation's argument, given its result and that result's gradient.
SCULL_HOST_DEVICE float Through(GateActivation activation, float result, float gradient) {
  if (activation == GateActivation::kSigmoid) return gradient * result * (1 - result);
  if (activation == GateActivation::kTanh) return gradient * (1 - result * result);
  return activation == GateActivation::kRelu && !(result > 0) ? 0 : gradient;
}

// The gradient of a product of the hidden state. It is kept by sequence for the next step back, and by row for the
// weights' gradient, which is one large product at the end.
struct ProductGradient {
  int64_t width;
  float* by_sequence;
  float* by_row;
};

// A thread for each element of each sequence's state.
struct CellStepBack {
  Cell cell;
  Divider size;
  DeviceSequences sequences;
  int64_t step;
  CellStage stage;
  const float* peepholes;
  CellState<const float> initial;
  CellTrace<const float> trace;
  const float* output_grad;
  CellState<const float> after;  // The last state's gradient, and from then on the same as `state`.
  CellState<float> state;        // Becomes the gradient of the state before, less what passes through the weights.
  float* gates_grad;
  ProductGradient early;
  ProductGradient late;  // A kResetFirstGru's, of its candidate.
  const float* reset_state_grad;
  float* previous;        // By row, the hidden state that its step found.
  float* peephole_terms;  // By row.

  struct Place {
    int64_t index;
    int64_t sequence;
    int64_t column;
    int64_t row;
    int64_t previous_row;  // -1 in the first step.
  };

  SCULL_HOST_DEVICE float Gate(const Place& at, int gate) const {
    return trace.gates[at.row * cell.width() + gate * cell.size + at.column];
  }
  SCULL_HOST_DEVICE float Before(const Place& at, const float* first, const float* rows, int64_t stride) const {
    if (at.previous_row >= 0) return rows[at.previous_row * stride + at.column];
    return first != nullptr ? first[at.index] : 0;
  }
  SCULL_HOST_DEVICE void PutProduct(const Place& at, int gate, float gradient) const {
    const bool is_early = gate * cell.size < early.width;
    const ProductGradient& product = is_early ? early : late;
    const int64_t column = (is_early ? gate * cell.size : 0) + at.column;
    product.by_sequence[at.sequence * product.width + column] = gradient;
    if (at.row >= 0) product.by_row[at.row * product.width + column] = gradient;
  }
  // Returns the gradient of the gate's argument. Its product with the hidden state gets that times `share`.
  SCULL_HOST_DEVICE float Put(const Place& at, int gate, GateActivation activation, float gradient,
                              float share = 1) const {
    gradient = Through(activation, Gate(at, gate), gradient);
    gates_grad[at.row * cell.width() + gate * cell.size + at.column] = gradient;
    PutProduct(at, gate, gradient * share);
    return gradient;
  }

  SCULL_HOST_DEVICE void Lstm(const Place& at, float hidden_grad, float memory_grad) const {
    const auto peephole = [&](int which) {
      return peepholes != nullptr ? peepholes[which * cell.size + at.column] : 0;
    };
    const float activated = trace.extra[at.row * cell.size + at.column];
    const float memory = Before(at, initial.memory, trace.memory, cell.size);
    const float output = Put(at, cell.output, cell.gate_activation, hidden_grad * activated);
    memory_grad +=
        output * peephole(2) + Through(cell.memory_activation, activated, hidden_grad * Gate(at, cell.output));
    const float input = Put(at, cell.input, cell.gate_activation, memory_grad * Gate(at, cell.candidate));
    const float forget = Put(at, cell.forget, cell.gate_activation, memory_grad * memory);
    Put(at, cell.candidate, cell.candidate_activation, memory_grad * Gate(at, cell.input));
    state.memory[at.index] = memory_grad * Gate(at, cell.forget) + input * peephole(0) + forget * peephole(1);
    if (peephole_terms == nullptr) return;
    float* terms = peephole_terms + at.row * 3 * cell.size + at.column;
    terms[0] = input * memory;
    terms[cell.size] = forget * memory;
    terms[2 * cell.size] = output * trace.memory[at.row * cell.size + at.column];
  }

  // Returns what passes straight to the state before.
  SCULL_HOST_DEVICE float Gru(const Place& at, float hidden, float gradient) const {
    const bool resets_product = cell.kind == CellKind::kGru;
    const float share = cell.update_keeps_state ? 1 - Gate(at, cell.update) : Gate(at, cell.update);
    const float swing = Gate(at, cell.candidate) - hidden;
    Put(at, cell.update, cell.gate_activation, gradient * (cell.update_keeps_state ? -swing : swing));
    const float candidate =
        Put(at, cell.candidate, cell.candidate_activation, gradient * share, resets_product ? Gate(at, cell.reset) : 1);
    if (resets_product)
      Put(at, cell.reset, cell.gate_activation, candidate * trace.extra[at.row * cell.size + at.column]);
    return gradient * (1 - share);
  }

  SCULL_HOST_DEVICE void StateStage(const Place& at) const {
    float hidden_grad = after.hidden != nullptr ? after.hidden[at.index] : 0;
    const float memory_grad = after.memory != nullptr ? after.memory[at.index] : 0;
    if (at.row < 0) {
      for (int gate = 0; gate * cell.size < cell.width(); ++gate) PutProduct(at, gate, 0);
      state.hidden[at.index] = hidden_grad;
      if (state.memory != nullptr) state.memory[at.index] = memory_grad;
      return;
    }
    if (output_grad != nullptr) hidden_grad += output_grad[at.row * trace.hidden_stride + at.column];
    const float hidden = Before(at, initial.hidden, trace.hidden, trace.hidden_stride);
    previous[at.row * cell.size + at.column] = hidden;
    if (cell.kind == CellKind::kLstm) Lstm(at, hidden_grad, memory_grad);
    if (cell.kind == CellKind::kSimple) Put(at, cell.candidate, cell.candidate_activation, hidden_grad);
    state.hidden[at.index] = cell.IsGru() ? Gru(at, hidden, hidden_grad) : 0;
  }

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [sequence, column] = size.Split(index);
    const Place at{index, sequence, column, sequences.Row(sequence, step),
                   step > 0 ? sequences.Row(sequence, step - 1) : -1};
    if (stage == CellStage::kState) return StateStage(at);
    if (at.row < 0) return;
    Put(at, cell.reset, cell.gate_activation, reset_state_grad[index] * previous[at.row * cell.size + column]);
    state.hidden[index] += reset_state_grad[index] * Gate(at, cell.reset);
  }
};

void SumWeightGradients(CudaDevice& gpu, const CellStepBack& steps, int64_t rows, const CellWeights<float>& out) {
  const int64_t size = steps.cell.size;
  const ProductGradient& early = steps.early;
  if (out.matrix != nullptr) {
    Multiply(gpu,
             out.transposed ? DeviceGemm{early.width, size, rows, early.by_row, true, steps.previous, false}
                            : DeviceGemm{size, early.width, rows, steps.previous, true, early.by_row, false},
             out.matrix);
    Multiply(gpu, {size, steps.late.width, rows, steps.trace.extra, true, steps.late.by_row, false},
             out.matrix + size * early.width);
  }
  if (out.bias != nullptr)
    SumLines(gpu, {1, rows, steps.cell.width()}, 1, steps.late.width > 0 ? steps.gates_grad : early.by_row, out.bias);
  if (out.peepholes != nullptr) SumLines(gpu, {1, rows, 3 * size}, 1, steps.peephole_terms, out.peepholes);
}

}  // namespace

void RunCellsBackward(CudaDevice& gpu, const Cell& cell, const DeviceSequences& sequences, int64_t rows,
                      const CellWeights<const float>& weights, CellState<const float> initial,
                      const CellTrace<const float>& trace, const RecurrenceGradients<float>& gradients) {
  const int64_t size = cell.size;
  const int64_t count = sequences.count * size;
  const int64_t late = cell.kind == CellKind::kResetFirstGru ? size : 0;
  const int64_t early = cell.width() - late;
  std::vector<DeviceScratch<>> scratch;
  const auto take = [&](int64_t floats) { return scratch.emplace_back(gpu, floats).data(); };
  const auto or_scratch = [&](float* wanted, int64_t floats) { return wanted != nullptr ? wanted : take(floats); };
  float* reset_state_grad = take(sequences.count * late);
  CellStepBack body{cell,
                    size,
                    sequences,
                    0,
                    CellStage::kState,
                    weights.peepholes,
                    initial,
                    trace,
                    gradients.hidden,
                    gradients.last,
                    {or_scratch(gradients.initial.hidden, count),
                     or_scratch(gradients.initial.memory, cell.kind == CellKind::kLstm ? count : 0)},
                    gradients.input,
                    {early, take(sequences.count * early), take(rows * early)},
                    {late, take(sequences.count * late), take(rows * late)},
                    reset_state_grad,
                    take(rows * size),
                    take(gradients.weights.peepholes != nullptr ? 3 * rows * size : 0)};
  if (sequences.HasGaps()) {
    Clear(gpu, rows * cell.width(), body.gates_grad);
    Clear(gpu, rows * early, body.early.by_row);
    Clear(gpu, rows * size, body.previous);
  }
  const auto through_weights = [&] {
    Multiply(gpu, {sequences.count, size, early, body.early.by_sequence, false, weights.matrix, !weights.transposed},
             body.state.hidden, {.residual = body.state.hidden});
  };
  for (body.step = sequences.steps - 1; body.step >= 0; --body.step) {
    body.stage = CellStage::kState;
    Launch(gpu, count, body);
    body.after = {body.state.hidden, body.state.memory};
    if (late > 0) {
      Multiply(gpu, {sequences.count, size, size, body.late.by_sequence, false, weights.matrix + size * early, true},
               reset_state_grad);
      body.stage = CellStage::kGates;
      Launch(gpu, count, body);
    }
    if (body.step > 0) through_weights();
  }
  const auto finish_initial = [&] {
    CopyOrClear(gpu, count, body.after.hidden, gradients.initial.hidden);
    CopyOrClear(gpu, count, body.after.memory, gradients.initial.memory);
    if (sequences.steps > 0 && gradients.initial.hidden != nullptr) through_weights();
  };
  gpu.SideBySide(finish_initial, [&] { SumWeightGradients(gpu, body, rows, gradients.weights); });
}

}  // namespace scull::core
