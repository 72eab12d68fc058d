// Each element gets a key that holds its value above its position, so that the best is simply the largest key.

#include <cmath>

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/lines.h"
#include "operators/cuda/reductions.h"
#include "operators/math/accuracy.h"
#include "operators/math/ranking.h"

namespace scull::core {
namespace ranking {
namespace {

// Selection takes k passes over a line. Past that, the line is sorted.
constexpr int64_t kMostSelected = 32;

// Rises with the value, and is largest for a NaN.
SCULL_HOST_DEVICE uint32_t RankOf(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  value = value == 0 ? 0 : value;  // Both zeros rank alike.
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

// Of equals, the first has the larger key.
SCULL_HOST_DEVICE uint64_t KeyOf(uint32_t rank, int64_t row) {
  return uint64_t{rank} << 32 | ~static_cast<uint32_t>(row);
}
SCULL_HOST_DEVICE int64_t RowOf(uint64_t key) { return ~static_cast<uint32_t>(key); }

// As on the CPU, nothing beats a NaN in the first place, and a later one beats nothing.
struct ArgKeys {
  Divider stride;
  Divider length;
  bool largest;
  const float* in;

  SCULL_HOST_DEVICE uint64_t operator()(int64_t index) const {
    const float value = in[index];
    const int64_t row = length.Remainder(stride.Quotient(index));
    return std::isnan(value) && row > 0 ? 0 : KeyOf(RankOf(largest ? value : -value), row);
  }
};

struct StoreRow {
  bool is_wide;
  void* out;

  SCULL_HOST_DEVICE void operator()(int64_t line, uint64_t key) const {
    if (is_wide) {
      static_cast<int64_t*>(out)[line] = RowOf(key);
    } else {
      static_cast<int32_t*>(out)[line] = static_cast<int32_t>(RowOf(key));
    }
  }
};

struct Ranked {
  Lines lines;
  Lines kept;
  bool descending;
  const float* in;
  float* out;
  int64_t* indices;

  // The element that goes first has the largest.
  SCULL_HOST_DEVICE uint32_t operator()(int64_t index) const {
    return descending ? RankOf(in[index]) : ~RankOf(in[index]);
  }
  SCULL_HOST_DEVICE void Put(int64_t line, int64_t place, int64_t row) const {
    kept.Of(out, line)[place] = lines.Of(in, line)[row];
    if (indices != nullptr) kept.Of(indices, line)[place] = row;
  }
};

struct SelectFirst {
  Ranked ranked;

  SCULL_HOST_DEVICE void operator()(const HeldLine<Ranked>& line) const {
    uint64_t last = 0;
    for (int64_t place = 0; place < ranked.kept.length; ++place) {
      last = line.Fold<Maximum<uint64_t>>(
          [&](int64_t row, uint32_t rank) { return place == 0 || KeyOf(rank, row) < last ? KeyOf(rank, row) : 0; });
      if (line.leads()) ranked.Put(line.number(), place, RowOf(last));
    }
  }
};

// All lines are sorted at once, with the line's number above the rank.
struct ListRanks {
  Ranked ranked;
  Divider length;
  uint64_t* keys;
  uint32_t* rows;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [line, row] = length.Split(index);
    keys[index] = static_cast<uint64_t>(line) << 32 | ~ranked(&ranked.lines.Of(ranked.in, line)[row] - ranked.in);
    rows[index] = static_cast<uint32_t>(row);
  }
};

struct TakeSorted {
  Ranked ranked;
  Divider kept;
  const uint32_t* rows;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [line, place] = kept.Split(index);
    ranked.Put(line, place, rows[line * ranked.lines.length + place]);
  }
};

struct IsCorrect {
  int64_t guesses;
  const int64_t* indices;
  const int64_t* labels;

  SCULL_HOST_DEVICE int32_t operator()(int64_t sample) const {
    bool is_found = false;
    SCULL_KEEP_LOOP
    for (int64_t i = 0; i < guesses; ++i) is_found |= indices[sample * guesses + i] == labels[sample];
    return is_found ? 1 : 0;
  }
};

struct StoreAccuracy {
  int64_t total;
  float* accuracy;
  int32_t* correct_out;
  int32_t* total_out;

  SCULL_HOST_DEVICE void operator()(int64_t /*line*/, int32_t correct) const {
    *accuracy = static_cast<float>(correct) / static_cast<float>(std::max<int64_t>(total, 1));
    if (correct_out != nullptr) *correct_out = correct;
    if (total_out != nullptr) *total_out = static_cast<int32_t>(total);
  }
};

void ArgGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<ArgParams>();
  const auto& lines = ctx.plan<Lines>();
  Fold<Maximum<uint64_t>>(GpuOf(ctx), ShapeOf(lines),
                          ArgKeys{lines.stride, Narrow(lines.length), params.largest, ctx.Input(0)},
                          StoreRow{params.dtype == DataType::kInt64, ctx.Output<void>(0)});
}

void SortGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<SortParams>();
  const auto& lines = ctx.plan<Lines>();
  CudaDevice& gpu = GpuOf(ctx);
  const Ranked ranked{lines,
                      {lines.count, params.k.value_or(Narrow(lines.length)), lines.stride},
                      params.descending,
                      ctx.Input(0),
                      ctx.Output(kOut),
                      ctx.Output<int64_t>(kIndices)};
  if (ctx.OutputShape(kOut).numel() == 0) return;
  if (ranked.kept.length <= kMostSelected) return LaunchLines(gpu, ShapeOf(lines), ranked, SelectFirst{ranked});
  const int count = Narrow(lines.count * lines.length);
  const DeviceScratch<uint64_t> keys(gpu, int64_t{2} * count);
  const DeviceScratch<uint32_t> rows(gpu, int64_t{2} * count);
  Launch(gpu, count, ListRanks{ranked, lines.length, keys.data(), rows.data()});
  const int line_bits = std::bit_width(static_cast<uint64_t>(lines.count - 1));
  gpu.Sort({count, 32 + line_bits, keys.data(), rows.data(), keys.data() + count, rows.data() + count});
  Launch(gpu, lines.count * ranked.kept.length, TakeSorted{ranked, ranked.kept.length, rows.data() + count});
}

void AccuracyGpu(const KernelContext& ctx) {
  const Shape& guesses = ctx.InputShape(accuracy::kIndices);
  Fold<Sum<int32_t>>(
      GpuOf(ctx), LineShape{1, guesses[0], 1},
      IsCorrect{guesses[1], ctx.Input<int64_t>(accuracy::kIndices), ctx.Input<int64_t>(accuracy::kLabel)},
      StoreAccuracy{guesses[0], ctx.Output(accuracy::kAccuracy), ctx.Output<int32_t>(accuracy::kCorrect),
                    ctx.Output<int32_t>(accuracy::kTotal)});
}

}  // namespace
}  // namespace ranking

void AddRankingKernels(OpRegistry& registry) {
  using namespace ranking;
  AddGpuKernel(registry, {"arg_max", "arg_min"}, {.run = ArgGpu});
  AddGpuKernel(registry, {"top_k", "top_k_v2", "argsort"}, {.run = SortGpu});
  AddGpuKernel(registry, {"accuracy"}, {.dtype = DataType::kInt64, .run = AccuracyGpu});
}

}  // namespace scull::core
