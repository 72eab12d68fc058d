#include <cub/device/device_radix_sort.cuh>

#include "platform/cuda/nvidia/sort.h"

namespace scull::core {

cudaError_t RadixSort(const PairSort& sort, void* workspace, size_t& workspace_bytes, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, sort.keys, sort.sorted_keys, sort.values,
                                         sort.sorted_values, sort.count, 0, sort.key_bits, stream);
}

}  // namespace scull::core
