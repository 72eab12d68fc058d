// Runs a cell along a batch of sequences, forwards and back. lstm, gru, gru_unit and rnn all come down to this.
#pragma once

#include <span>

#include "operators/cpu/gates.h"
#include "platform/threads/team.h"

namespace scull::core {

struct Lane {
  int64_t sequence;  // Its row in the initial and the final state.
  int64_t first_row;
  int64_t length;
};

// Puts the longest first, so that the lanes still running at any step are a prefix.
void SortLanes(std::span<Lane> lanes);

// The order in which rows are visited.
struct Walk {
  int64_t Steps() const { return lanes.empty() ? 0 : lanes[0].length; }
  int64_t LanesAt(int64_t step) const;
  int64_t Row(int64_t lane, int64_t step) const {
    return lanes[lane].first_row + (reverse ? lanes[lane].length - 1 - step : step) * row_stride;
  }

  std::span<const Lane> lanes;  // Sorted.
  int64_t row_stride = 1;
  bool reverse = false;
};

// The hidden state's weights, or their gradients.
template <typename T>
struct CellWeights {
  T* matrix = nullptr;      // [size, width]; for a kResetFirstGru, [size, 2 * size] and then [size, size].
  T* bias = nullptr;        // May be null.
  T* peepholes = nullptr;   // Likewise.
  bool transposed = false;  // The matrix is [width, size].
};

// A row for each sequence. Null stands for zeros where it is read, and for unwanted where it is written.
template <typename T>
struct CellState {
  T* hidden = nullptr;
  T* memory = nullptr;
};

// What the steps leave in the rows that they visit. Going forwards, all but `hidden` may be null.
template <typename T>
struct CellTrace {
  T* hidden = nullptr;
  int64_t hidden_stride = 0;
  T* memory = nullptr;
  T* gates = nullptr;
  T* extra = nullptr;
};

template <typename T>
struct RecurrenceGradients {
  const T* hidden = nullptr;  // Laid out as in the trace; null for zeros.
  CellState<const T> last;
  // The results. Only `input` is required, and only the rows visited are written.
  T* input = nullptr;
  CellState<T> initial;
  CellWeights<T> weights;
};

// For float and double.
template <typename T>
struct Recurrence {
  int64_t PackedElements() const;
  void Pack(Team& team, const CellWeights<const T>& weights, T* packed) const;

  // `input` is already projected to rows of cell.width().
  void Forward(Team& team, const T* packed, const T* input, CellState<const T> initial, const CellTrace<T>& trace,
               CellState<T> last = {}) const;
  void Backward(Team& team, const CellWeights<const T>& weights, CellState<const T> initial,
                const CellTrace<const T>& trace, const RecurrenceGradients<T>& gradients) const;

  Cell cell;
  Walk walk = {};
  bool has_peepholes = false;
};

}  // namespace scull::core
