// The optimizers' ops, as many as follow each other, in one launch.
#pragma once

#include "operators/cuda/packs.h"
#include "operators/optimizer/optimizer.h"

namespace scull::core {

// The parameter and the pieces of state that are as large.
struct UpdatedValues {
  float param;
  float state[3];
};

// A Rule is made from the op's context, and has:
//   kTensors    how many pieces of state are as large as the parameter;
//   Read()      a function (gradient, values&, has_last) with the step's numbers in it, where `has_last` says whether
//               the third piece of state is there;
//   Finish()    if it has work to do once every block has called Read.
template <typename Rule>
class MergedUpdates {
 public:
  static Kernel AsKernel(bool (*accepts)(const OpContext&) = nullptr) {
    return {.run =
                [](const KernelContext& ctx) {
                  MergedUpdates alone;
                  alone.Add(ctx, /*is_last=*/true);
                },
            .accepts = accepts,
            .join =
                [](const KernelContext& ctx, unsigned /*chained*/, bool is_last, std::any& merged) {
                  (merged.has_value() ? std::any_cast<MergedUpdates&>(merged) : merged.emplace<MergedUpdates>())
                      .Add(ctx, is_last);
                }};
  }

  struct Entry {
    unsigned first_block;
    unsigned blocks;
    int64_t count;
    int64_t quads;
    const float* gradient;
    float* tensors[1 + Rule::kTensors];
    Rule rule;

    template <int N, typename Step>
    SCULL_HOST_DEVICE void Update(int64_t index, const Step& step) const {
      const auto gradients = Pack<N>::Load(gradient + index);
      Pack<N> packs[4] = {};
      SCULL_UNROLL
      for (int i = 0; i <= Rule::kTensors; ++i) packs[i] = Pack<N>::LoadOr(0, tensors[i], index);
      SCULL_UNROLL
      for (int lane = 0; lane < N; ++lane) {
        UpdatedValues values{packs[0][lane], {packs[1][lane], packs[2][lane], packs[3][lane]}};
        step(gradients[lane], values, tensors[Rule::kTensors] != nullptr);
        packs[0][lane] = values.param;
        SCULL_UNROLL
        for (int i = 0; i < Rule::kTensors; ++i) packs[i + 1][lane] = values.state[i];
      }
      SCULL_UNROLL
      for (int i = 0; i <= Rule::kTensors; ++i) {
        if (tensors[i] != nullptr) packs[i].Store(tensors[i] + index);
      }
    }
  };

  template <size_t kBytes>
  struct Table {
    static constexpr size_t kMost = (kBytes - 32) / sizeof(Entry);

    const unsigned* has_failed;
    unsigned* counters;
    int count;
    Entry entries[kMost];

    SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
      // After bad data, the gradients are wrong, and the weights must stay as they were.
      if (*has_failed != 0) return;
      const Entry& entry = PieceOf(block, entries, count);
      const int64_t index = int64_t{block.index - entry.first_block} * kBlockThreads + block.thread;
      const auto step = entry.rule.Read();
      if (index < entry.quads) {
        entry.template Update<kQuad>(index * kQuad, step);
      } else if (index + (kQuad - 1) * entry.quads < entry.count) {
        entry.template Update<1>(index + (kQuad - 1) * entry.quads, step);
      }
      if constexpr (kFinishes) {
        if (block.IsLastToArrive(counters + (&entry - entries), entry.blocks) && block.thread == 0) entry.rule.Finish();
      }
    }
  };

 private:
  static constexpr bool kFinishes = requires(const Rule& rule) { rule.Finish(); };
  // A launch copies the whole table, however few entries are used.
  using SmallTable = Table<4096>;
  using LargeTable = Table<KernelLaunch::kMostBodyBytes>;

  // In a real program each output is its input. Any other starts as a copy, so that the kernel works in place.
  float* InPlace(const KernelContext& ctx, int input, int output) {
    if (!ctx.HasInput(input)) return nullptr;
    const size_t bytes = ctx.InputType(input).bytes();
    float* data = ctx.Output(output);
    if (!ctx.HasOutput(output))
      data = unread_.emplace_back(std::make_shared<Memory>(GpuOf(ctx).Scratch(bytes)))->template data<float>();
    copies_.push_back({data, ctx.Input(input), bytes});
    return data;
  }

  void Add(const KernelContext& ctx, bool is_last) {
    using namespace optimizer;
    Entry entry{.first_block = blocks_,
                .count = ctx.InputShape(kParam).numel(),
                .gradient = ctx.Input(kGrad),
                .rule = Rule(ctx)};
    bool in_quads = HoldQuads(entry.gradient);
    for (int i = 0; i <= Rule::kTensors; ++i) {
      entry.tensors[i] = InPlace(ctx, i == 0 ? kParam : kFirstState + i - 1, i);
      in_quads &= HoldQuads(entry.tensors[i]);
    }
    entry.quads = in_quads ? entry.count / kQuad : 0;
    entry.blocks = std::max<int64_t>(CeilDiv(entry.count - (kQuad - 1) * entry.quads, kBlockThreads), 1);
    blocks_ += entry.blocks;
    entries_.push_back(entry);
    if (!is_last && entries_.size() < LargeTable::kMost) return;
    GpuOf(ctx).CopyAll(copies_);
    entries_.size() <= SmallTable::kMost ? Run<SmallTable>(GpuOf(ctx)) : Run<LargeTable>(GpuOf(ctx));
    *this = {};
  }

  template <typename AnyTable>
  void Run(CudaDevice& gpu) const {
    static_assert(AnyTable::kMost <= CudaDevice::kCounters);
    const auto table = std::make_unique<AnyTable>();
    table->has_failed = gpu.fault_flag();
    table->counters = gpu.counters();
    table->count = static_cast<int>(entries_.size());
    std::ranges::copy(entries_, table->entries);
    kFinishes ? LaunchBlocks(gpu, blocks_, 0, *table) : LaunchIndependentBlocks(gpu, blocks_, *table);
  }

  std::vector<Entry> entries_;
  unsigned blocks_ = 0;
  std::vector<DeviceCopy> copies_;
  std::vector<std::shared_ptr<Memory>> unread_;
};

}  // namespace scull::core
