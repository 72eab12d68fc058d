// Runs a recurrent cell along a batch of sequences on the GPU.
#pragma once

#include "operators/cuda/launch.h"
#include "operators/sequence/recurrence.h"

namespace scull::core {

// With `offsets`, each sequence's rows lie together. Without, the batch is padded and time-major.
struct DeviceSequences {
  int64_t count;
  int64_t steps;  // Of the longest.
  bool reverse = false;
  const int64_t* offsets = nullptr;
  DeviceIntegers lengths;  // Of a padded batch, if they differ.

  // Whether the cells may leave some rows unvisited.
  bool HasGaps() const { return offsets == nullptr && lengths.is_given(); }

  // -1 once the sequence has ended.
  SCULL_HOST_DEVICE int64_t Row(int64_t sequence, int64_t step) const {
    const int64_t given = offsets != nullptr   ? offsets[sequence + 1] - offsets[sequence]
                          : lengths.is_given() ? lengths[sequence]
                                               : steps;
    const int64_t length = std::min(given, steps);
    if (step >= length) return -1;
    const int64_t time = reverse ? length - 1 - step : step;
    return offsets != nullptr ? offsets[sequence] + time : time * count + sequence;
  }
};

// As Recurrence::Forward, but that the weights are not packed, and `input_bias` is added to the input's rows.
void RunCells(CudaDevice& gpu, const Cell& cell, const DeviceSequences& sequences,
              const CellWeights<const float>& weights, const float* input, const float* input_bias,
              CellState<const float> initial, const CellTrace<float>& trace, CellState<float> last = {});

// As Recurrence::Backward, for tensors of `rows` rows. The rows of the input's gradient that no step visits are 0.
void RunCellsBackward(CudaDevice& gpu, const Cell& cell, const DeviceSequences& sequences, int64_t rows,
                      const CellWeights<const float>& weights, CellState<const float> initial,
                      const CellTrace<const float>& trace, const RecurrenceGradients<float>& gradients);

// Does nothing if `to` is null, and writes zeros if `from` is.
void CopyOrClear(CudaDevice& gpu, int64_t count, const float* from, float* to);

}  // namespace scull::core
