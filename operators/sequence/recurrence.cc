#include "operators/sequence/recurrence.h"

#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/sequence/packed_matrix.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"

namespace scull::core {
namespace recurrence {
namespace {

// The columns that multiply the hidden state itself, and those that wait for the reset gate.
int64_t LateColumns(const Cell& cell) { return cell.kind == CellKind::kResetFirstGru ? cell.size : 0; }
int64_t EarlyColumns(const Cell& cell) { return cell.width() - LateColumns(cell); }

template <typename T>
class ScratchRows {
 public:
  ScratchRows(int64_t rows, int64_t width) : memory_(rows * width), width_(width) {}

  T* operator[](int64_t row) const { return memory_.data() + row * width_; }

  // From and to a row of a matrix, which may be null.
  void Load(int64_t row, const T* matrix, int64_t matrix_row) const {
    if (matrix == nullptr) {
      std::fill_n((*this)[row], width_, T{0});
    } else {
      std::copy_n(matrix + matrix_row * width_, width_, (*this)[row]);
    }
  }
  void Save(int64_t row, T* matrix, int64_t matrix_row) const {
    if (matrix != nullptr) std::copy_n((*this)[row], width_, matrix + matrix_row * width_);
  }

 private:
  Scratch<T> memory_;
  int64_t width_;
};

template <typename Body>
void ForEachLane(Team& team, const Cell& cell, int64_t lanes, const Body& body) {
  team.ParallelFor(lanes, 30 + static_cast<double>(cell.width()) * kExponentialNs, [&](int64_t begin, int64_t end) {
    for (int64_t lane = begin; lane < end; ++lane) body(lane);
  });
}

// The gradients of out = in * matrix + bias, summed over all rows.
template <typename T>
void SumWeightGradients(Team& team, int64_t rows, int64_t depth, int64_t columns, const T* in, const T* out_grad,
                        const CellWeights<T>& gradients) {
  if (gradients.matrix != nullptr && gradients.transposed) {
    TypedGemm(team, columns, depth, rows, out_grad, true, in, false, gradients.matrix);
  } else if (gradients.matrix != nullptr) {
    TypedGemm(team, depth, columns, rows, in, true, out_grad, false, gradients.matrix);
  }
  if (gradients.bias != nullptr) SumRows(out_grad, rows, columns, gradients.bias);
}

template <typename T>
CellWeights<T> LateWeights(const Cell& cell, const CellWeights<T>& weights) {
  return {Advance(weights.matrix, cell.size * EarlyColumns(cell)), Advance(weights.bias, EarlyColumns(cell))};
}

template <typename T>
void SumPeepholeGradients(const Cell& cell, const Walk& walk, const T* initial_memory, const T* memory,
                          const T* gates_grad, T* out) {
  const int64_t size = cell.size;
  std::fill_n(out, 3 * size, T{0});
  for (int64_t lane = 0; lane < std::ssize(walk.lanes); ++lane) {
    const T* previous = Advance(initial_memory, walk.lanes[lane].sequence * size);
    for (int64_t step = 0; step < walk.lanes[lane].length; ++step) {
      const T* current = memory + walk.Row(lane, step) * size;
      const T* gradient = gates_grad + walk.Row(lane, step) * cell.width();
      for (int64_t i = 0; i < size; ++i) {
        out[2 * size + i] += gradient[cell.output * size + i] * current[i];
        if (previous == nullptr) continue;
        out[i] += gradient[cell.input * size + i] * previous[i];
        out[size + i] += gradient[cell.forget * size + i] * previous[i];
      }
      previous = current;
    }
  }
}

}  // namespace
}  // namespace recurrence

void SortLanes(std::span<Lane> lanes) {
  std::sort(lanes.begin(), lanes.end(), [](const Lane& a, const Lane& b) {
    return a.length != b.length ? a.length > b.length : a.sequence < b.sequence;
  });
}

int64_t Walk::LanesAt(int64_t step) const {
  return std::ranges::partition_point(lanes, [&](const Lane& lane) { return lane.length > step; }) - lanes.begin();
}

// The early matrix, the late one, and room for peepholes.
template <typename T>
int64_t Recurrence<T>::PackedElements() const {
  using namespace recurrence;
  return PackedMatrix<T>{cell.size, EarlyColumns(cell)}.Elements() +
         PackedMatrix<T>{cell.size, LateColumns(cell)}.Elements() +
         RoundUp(has_peepholes ? 3 * cell.size : 0, kCacheLineBytes / sizeof(T));
}

template <typename T>
void Recurrence<T>::Pack(Team& team, const CellWeights<const T>& weights, T* packed) const {
  using namespace recurrence;
  const PackedMatrix<T> early{cell.size, EarlyColumns(cell)};
  const PackedMatrix<T> late{cell.size, LateColumns(cell)};
  early.Pack(team, weights.matrix, weights.transposed, weights.bias, packed);
  packed += early.Elements();
  late.Pack(team, LateWeights(cell, weights).matrix, false, LateWeights(cell, weights).bias, packed);
  if (has_peepholes) std::copy_n(weights.peepholes, 3 * cell.size, packed + late.Elements());
}

template <typename T>
void Recurrence<T>::Forward(Team& team, const T* packed, const T* input, CellState<const T> initial,
                            const CellTrace<T>& trace, CellState<T> last) const {
  using namespace recurrence;
  const FlushScope flush(std::is_same_v<T, float>);  // Once, or the product of each step would change the mode twice.
  const int64_t lanes = std::ssize(walk.lanes);
  const PackedMatrix<T> early{cell.size, EarlyColumns(cell)};
  const PackedMatrix<T> late{cell.size, LateColumns(cell)};
  const T* peepholes = has_peepholes ? packed + early.Elements() + late.Elements() : nullptr;
  const ScratchRows<T> hidden(lanes, cell.size), memory(lanes, cell.size), extra(lanes, cell.size);
  const ScratchRows<T> gates(lanes, cell.width()), product(lanes, early.columns), late_product(lanes, late.columns);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    hidden.Load(lane, initial.hidden, walk.lanes[lane].sequence);
    memory.Load(lane, initial.memory, walk.lanes[lane].sequence);
  }
  for (int64_t step = 0; step < walk.Steps(); ++step) {
    const int64_t running = walk.LanesAt(step);
    const auto run = [&](int64_t lane, CellStage stage) {
      const T* candidate_product = late.columns > 0 ? late_product[lane] : product[lane] + cell.candidate * cell.size;
      StepForward(cell, stage,
                  ForwardRow<T>{input + walk.Row(lane, step) * cell.width(), product[lane], candidate_product,
                                peepholes, gates[lane], extra[lane], hidden[lane], memory[lane]});
    };
    early.Multiply(team, packed, running, hidden[0], product[0]);
    if (late.columns > 0) {
      ForEachLane(team, cell, running, [&](int64_t lane) { run(lane, CellStage::kGates); });
      late.Multiply(team, packed + early.Elements(), running, extra[0], late_product[0]);
    }
    ForEachLane(team, cell, running, [&](int64_t lane) {
      if (cell.kind == CellKind::kGru) run(lane, CellStage::kGates);
      run(lane, CellStage::kState);
      const int64_t row = walk.Row(lane, step);
      std::copy_n(hidden[lane], cell.size, trace.hidden + row * trace.hidden_stride);
      memory.Save(lane, trace.memory, row);
      gates.Save(lane, trace.gates, row);
      extra.Save(lane, trace.extra, row);
    });
  }
  for (int64_t lane = 0; lane < lanes; ++lane) {
    hidden.Save(lane, last.hidden, walk.lanes[lane].sequence);
    memory.Save(lane, last.memory, walk.lanes[lane].sequence);
  }
}

template <typename T>
void Recurrence<T>::Backward(Team& team, const CellWeights<const T>& weights, CellState<const T> initial,
                             const CellTrace<const T>& trace, const RecurrenceGradients<T>& gradients) const {
  using namespace recurrence;
  const FlushScope flush(std::is_same_v<T, float>);
  const int64_t size = cell.size;
  const int64_t lanes = std::ssize(walk.lanes);
  const PackedMatrix<T> early{EarlyColumns(cell), size};
  const PackedMatrix<T> late{LateColumns(cell), size};
  const Scratch<T> early_packed(early.Elements()), late_packed(late.Elements());
  early.Pack(team, weights.matrix, !weights.transposed, nullptr, early_packed.data());
  if (late.depth > 0) late.Pack(team, LateWeights(cell, weights).matrix, true, nullptr, late_packed.data());

  const ScratchRows<T> hidden_grad(lanes, size), memory_grad(lanes, size), previous_memory(lanes, size);
  const ScratchRows<T> carried(lanes, size), extra_grad(lanes, size);
  int64_t visits = 0;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    hidden_grad.Load(lane, gradients.last.hidden, walk.lanes[lane].sequence);
    memory_grad.Load(lane, gradients.last.memory, walk.lanes[lane].sequence);
    visits += walk.lanes[lane].length;
  }
  // Both sides of every step's products are kept, so that the weights' gradients are one large product at the end.
  const ScratchRows<T> previous(visits, size), product_grad(visits, early.depth);
  const ScratchRows<T> reset_previous(visits, late.depth), late_product_grad(visits, late.depth);

  for (int64_t step = walk.Steps() - 1, done = 0; step >= 0; --step) {
    const int64_t running = walk.LanesAt(step);
    const auto gates_grad = [&](int64_t lane) { return gradients.input + walk.Row(lane, step) * cell.width(); };
    const auto run = [&](int64_t lane, CellStage stage) {
      const int64_t row = walk.Row(lane, step);
      T* own_extra_grad = cell.kind == CellKind::kGru ? product_grad[done + lane] + 2 * size : extra_grad[lane];
      StepBackward(cell, stage,
                   BackwardRow<T>{trace.gates + row * cell.width(), Advance(trace.extra, row * size),
                                  previous[done + lane], previous_memory[lane], weights.peepholes, gates_grad(lane),
                                  own_extra_grad, hidden_grad[lane], memory_grad[lane]});
    };
    const auto finish = [&](int64_t lane) {
      if (cell.IsGru()) run(lane, CellStage::kGates);
      std::copy_n(gates_grad(lane), cell.IsGru() ? 2 * size : cell.width(), product_grad[done + lane]);
    };
    ForEachLane(team, cell, running, [&](int64_t lane) {
      const int64_t row = walk.Row(lane, step);
      if (step == 0) {
        previous.Load(done + lane, initial.hidden, walk.lanes[lane].sequence);
        previous_memory.Load(lane, initial.memory, walk.lanes[lane].sequence);
      } else {
        std::copy_n(trace.hidden + walk.Row(lane, step - 1) * trace.hidden_stride, size, previous[done + lane]);
        previous_memory.Load(lane, trace.memory, walk.Row(lane, step - 1));
      }
      if (gradients.hidden != nullptr) AddRow(gradients.hidden + row * trace.hidden_stride, size, hidden_grad[lane]);
      run(lane, CellStage::kState);
      if (late.depth == 0) return finish(lane);
      reset_previous.Load(done + lane, trace.extra, row);
      std::copy_n(gates_grad(lane) + early.depth, size, late_product_grad[done + lane]);
    });
    if (late.depth > 0) {
      late.Multiply(team, late_packed.data(), running, late_product_grad[done], extra_grad[0]);
      ForEachLane(team, cell, running, finish);
    }
    early.Multiply(team, early_packed.data(), running, product_grad[done], carried[0]);
    AddRow<T>(carried[0], running * size, hidden_grad[0]);
    done += running;
  }

  for (int64_t lane = 0; lane < lanes; ++lane) {
    hidden_grad.Save(lane, gradients.initial.hidden, walk.lanes[lane].sequence);
    memory_grad.Save(lane, gradients.initial.memory, walk.lanes[lane].sequence);
  }
  SumWeightGradients<T>(team, visits, size, early.depth, previous[0], product_grad[0], gradients.weights);
  if (late.depth > 0) {
    SumWeightGradients<T>(team, visits, size, size, reset_previous[0], late_product_grad[0],
                          LateWeights(cell, gradients.weights));
  }
  if (gradients.weights.peepholes != nullptr) {
    SumPeepholeGradients<T>(cell, walk, initial.memory, trace.memory, gradients.input, gradients.weights.peepholes);
  }
}

template struct Recurrence<float>;
template struct Recurrence<double>;

}  // namespace scull::core
