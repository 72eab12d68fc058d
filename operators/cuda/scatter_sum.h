// Adds rows to the rows that they name, as the gradient of a look-up does. Atomic adds would give other bits in each
// run, so the rows are sorted by their targets, and each stretch of equal targets is summed in order.
#pragma once

#include "operators/cuda/copies.h"

namespace scull::core {

// The result is [blocks, targets, width], and the same `count` entries go into each of its blocks.
struct ScatterShape {
  int64_t blocks;
  int64_t count;
  int64_t targets;
  int64_t width;
};

inline constexpr int64_t kNoTarget = -1;

namespace detail {

template <typename Source>
struct ListTargets {
  Source source;
  int64_t targets;
  uint64_t* keys;
  uint32_t* entries;

  SCULL_HOST_DEVICE void operator()(int64_t entry) const {
    const int64_t target = source.Target(entry);
    keys[entry] = target == kNoTarget ? targets : target;
    entries[entry] = static_cast<uint32_t>(entry);
  }
};

template <typename Source>
struct SortedTerms {
  Source source;
  const uint32_t* entries;

  SCULL_HOST_DEVICE float operator()(int64_t block, int64_t position, int64_t column) const {
    return source.Term(block, entries[position], column);
  }
};

struct CarriedTerms {
  const float* sums;
  int64_t count;
  int64_t width;

  SCULL_HOST_DEVICE float operator()(int64_t block, int64_t position, int64_t column) const {
    return sums[(block * count + position) * width + column];
  }
};

// A thread sums one column of a chunk of entries. The chunk's last stretch may go on in the next chunk, so its sum is
// carried to another round. Thus no two threads of a round add to one element, and a common target delays none.
template <typename Terms>
struct SumChunks {
  static constexpr int kChunk = 32;
  static constexpr int kAtOnce = 8;

  ScatterShape shape;
  Divider width;
  Divider chunks;
  const uint64_t* keys;
  Terms terms;
  uint64_t* carried_keys;
  float* carried_sums;
  float* out;
  bool is_first_round;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const Divider::Result across = width.Split(index);
    const Divider::Result down = chunks.Split(across.quotient);
    const int64_t block = down.quotient;
    const int64_t column = across.remainder;
    const int64_t begin = down.remainder * kChunk;
    const int64_t end = std::min(begin + kChunk, shape.count);
    const auto none = static_cast<uint64_t>(shape.targets);
    uint64_t key = keys[begin];
    float sum = 0;
    const auto put = [&] {
      if (key == none) return;
      float& element = out[(block * shape.targets + key) * shape.width + column];
      element = is_first_round ? sum : element + sum;
    };
    SCULL_KEEP_LOOP
    for (int64_t first = begin; first < end; first += kAtOnce) {
      uint64_t next_keys[kAtOnce];
      float values[kAtOnce];
      SCULL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        next_keys[i] = keys[std::min(first + i, end - 1)];
        values[i] = terms(block, std::min(first + i, end - 1), column);
      }
      SCULL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (next_keys[i] != key) put();
        sum = (next_keys[i] == key ? sum : 0) + (first + i < end ? values[i] : 0);
        key = next_keys[i];
      }
    }
    if (chunks.size() == 1) return put();
    carried_sums[index] = sum;
    if (block == 0 && column == 0) carried_keys[down.remainder] = key;
  }
};

template <typename Terms>
void SumStretches(CudaDevice& gpu, ScatterShape shape, const uint64_t* keys, const Terms& terms, float* out) {
  const int64_t chunks = CeilDiv(shape.count, SumChunks<Terms>::kChunk);
  const int64_t threads = shape.blocks * chunks * shape.width;
  const DeviceScratch<uint64_t> carried_keys(gpu, chunks);
  const DeviceScratch<> carried_sums(gpu, threads);
  Launch(gpu, threads,
         SumChunks<Terms>{shape, shape.width, chunks, keys, terms, carried_keys.data(), carried_sums.data(), out,
                          !std::is_same_v<Terms, CarriedTerms>});
  if (chunks == 1) return;
  shape.count = chunks;
  SumStretches(gpu, shape, carried_keys.data(), CarriedTerms{carried_sums.data(), chunks, shape.width}, out);
}

}  // namespace detail

// out[block, source.Target(entry), column] is the sum of source.Term(block, entry, column), and the rest is 0.
template <typename Source>
void ScatterSum(CudaDevice& gpu, const ScatterShape& shape, const Source& source, float* out) {
  const int count = Narrow(shape.count);
  const DeviceScratch<uint64_t> keys(gpu, 2 * shape.count);
  const DeviceScratch<uint32_t> entries(gpu, 2 * shape.count);
  const auto sort = [&] {
    Launch(gpu, count, detail::ListTargets<Source>{source, shape.targets, keys.data(), entries.data()});
    const int key_bits = std::max<int>(std::bit_width(static_cast<uint64_t>(shape.targets)), 1);
    gpu.Sort({count, key_bits, keys.data(), entries.data(), keys.data() + count, entries.data() + count});
  };
  gpu.SideBySide(sort, [&] { Clear(gpu, shape.blocks * shape.targets * shape.width, out); });
  if (count == 0) return;
  detail::SumStretches(gpu, shape, keys.data() + count, detail::SortedTerms<Source>{source, entries.data() + count},
                       out);
}

}  // namespace scull::core
