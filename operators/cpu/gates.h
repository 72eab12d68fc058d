// The element-wise part of recurrent cells: one step of one sequence, forwards or back.
#pragma once

#include <cstdint>

namespace scull::core {

// Numbered as in gru_unit's attributes.
enum class GateActivation { kIdentity, kSigmoid, kTanh, kRelu };

enum class CellKind {
  kSimple,
  kLstm,
  kGru,            // Resets the hidden state's product with the candidate's weights.
  kResetFirstGru,  // Resets the hidden state, and then takes that product.
};

struct Cell {
  constexpr bool IsGru() const { return kind == CellKind::kGru || kind == CellKind::kResetFirstGru; }
  // Of a row of gates.
  constexpr int64_t width() const { return size * (kind == CellKind::kLstm ? 4 : IsGru() ? 3 : 1); }

  CellKind kind = CellKind::kSimple;
  int64_t size = 0;
  GateActivation gate_activation = GateActivation::kSigmoid;
  GateActivation candidate_activation = GateActivation::kTanh;
  GateActivation memory_activation = GateActivation::kTanh;
  // The gates' places in a row, in units of `size`.
  int candidate = 0;
  int input = 0;
  int forget = 0;
  int output = 0;
  int update = 0;
  int reset = 0;
  bool update_keeps_state = false;  // Or else it is the candidate's share.
};

// A GRU's step has two stages, since a product may lie between them. The other cells have only the second.
enum class CellStage { kGates, kState };

// A cell's `extra` is what its gradient needs beside the gates: an LSTM's activated memory, or whichever of the reset
// state and the candidate's product a GRU works out first.
template <typename T>
struct ForwardRow {
  const T* input;
  const T* product;            // Of the hidden state and the weights, with the bias.
  const T* candidate_product;  // A GRU's.
  const T* peepholes;          // Of an LSTM's input, forget and output gates; may be null.
  T* gates;
  T* extra;
  T* hidden;  // These two are updated.
  T* memory;
};

template <typename T>
struct BackwardRow {
  const T* gates;
  const T* extra;
  const T* previous_hidden;
  const T* previous_memory;
  const T* peepholes;
  T* gates_grad;   // Before their activation.
  T* extra_grad;   // Read by a kResetFirstGru's gates, and written by a kGru's.
  T* hidden_grad;  // These two become those of the previous step, less what passes through the weights.
  T* memory_grad;
};

void StepForward(const Cell& cell, CellStage stage, const ForwardRow<float>& row);
void StepForward(const Cell& cell, CellStage stage, const ForwardRow<double>& row);
void StepBackward(const Cell& cell, CellStage stage, const BackwardRow<float>& row);
void StepBackward(const Cell& cell, CellStage stage, const BackwardRow<double>& row);

}  // namespace scull::core
