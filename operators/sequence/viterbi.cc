// Decoders that follow pointers back through padded batches of sequences.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace viterbi {
namespace {

enum { kEmissions, kTransitions, kLengths };

void InferViterbi(ShapeContext& ctx) {
  const Shape& shape = ctx.InputOfRank(kEmissions, 3);
  ctx.RequireShape(kTransitions, {shape[2], shape[2]});
  ctx.RequireElements(kLengths, shape[0]);
  IntegerInput::Check(ctx, kLengths, "Length");
  Require(shape[2] >= (ctx.params<bool>() ? 2 : 1), "it has {} tags; it needs one, or with a start and a stop two",
          shape[2]);
}

// Returns the path's score. With `has_ends`, the last tag is the start, and the one before it the stop.
template <typename T>
T BestPath(const T* emissions, const T* transitions, int64_t tags, int64_t length, bool has_ends, int64_t* path) {
  std::vector<T> scores(emissions, emissions + tags);
  std::vector<T> next(tags);
  std::vector<int64_t> came_from(length * tags);
  for (int64_t tag = 0; tag < tags && has_ends; ++tag) scores[tag] += transitions[(tags - 1) * tags + tag];
  for (int64_t step = 1; step < length; ++step, scores.swap(next)) {
    for (int64_t tag = 0; tag < tags; ++tag) {
      const auto score_from = [&](int64_t from) { return scores[from] + transitions[from * tags + tag]; };
      int64_t& best = came_from[step * tags + tag];
      for (int64_t from = 1; from < tags; ++from) best = score_from(from) > score_from(best) ? from : best;
      next[tag] = score_from(best) + emissions[step * tags + tag];
    }
  }
  for (int64_t tag = 0; tag < tags && has_ends; ++tag) scores[tag] += transitions[(tags - 2) * tags + tag];
  path[length - 1] = std::ranges::max_element(scores) - scores.begin();
  for (int64_t step = length - 1; step > 0; --step) path[step - 1] = came_from[step * tags + path[step]];
  return scores[path[length - 1]];
}

template <typename T>
void ViterbiCpu(const KernelContext& ctx) {
  const Shape& shape = ctx.InputShape(kEmissions);
  const IntegerInput lengths(ctx, kLengths);
  int64_t longest = 0;
  for (int64_t item = 0; item < shape[0]; ++item) {
    Require(lengths[item] >= 0 && lengths[item] <= shape[1], "Length holds {}; it must be from 0 to the {} steps",
            lengths[item], shape[1]);
    longest = std::max(longest, lengths[item]);
  }
  T* scores = ctx.AllocateOutput<T>(0, {DataTypeOf<T>(), {shape[0]}});
  auto* paths = ctx.AllocateOutput<int64_t>(1, {DataType::kInt64, {shape[0], longest}});
  std::fill_n(paths, shape[0] * longest, 0);
  ctx.team().ParallelFor(shape[0], static_cast<double>(shape[1] * shape[2]) * static_cast<double>(shape[2]),
                         [&](int64_t item, int64_t end) {
                           for (; item < end; ++item) {
                             scores[item] = lengths[item] == 0
                                                ? 0
                                                : BestPath(ctx.Input<T>(kEmissions) + item * RowWidth(shape),
                                                           ctx.Input<T>(kTransitions), shape[2], lengths[item],
                                                           ctx.params<bool>(), paths + item * longest);
                           }
                         });
}

template <typename T>
void GatherTreeCpu(const KernelContext& ctx) {
  const Shape& shape = ctx.InputShape(0);  // Steps, items and beams.
  const int64_t beams = shape[2];
  for (int64_t last = 0; last < RowWidth(shape) && shape[0] > 0; ++last) {
    for (int64_t step = shape[0] - 1, beam = last % beams; step >= 0; --step) {
      Require(beam >= 0 && beam < beams, "Parents holds {}; it must hold numbers of the {} beams", beam, beams);
      const int64_t from = step * RowWidth(shape) + last / beams * beams + beam;
      ctx.Output<T>(0)[step * RowWidth(shape) + last] = ctx.Input<T>(0)[from];
      beam = ctx.Input<T>(1)[from];
    }
  }
}

}  // namespace
}  // namespace viterbi

void AddViterbiOps(OpRegistry& registry) {
  using namespace viterbi;
  registry.Add({.type = "viterbi_decode",
                .doc = "The best sequence of tags, and its score.",
                .inputs = {"Input", "Transition", {"Length", kAnyType}},
                .outputs = {"Scores", "Path"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Bool("include_bos_eos_tag", true)); },
                .infer_shape = InferViterbi,
                .sizes_outputs = true,
                .kernels = SCULL_FLOAT_KERNELS(ViterbiCpu)});
  registry.Add({.type = "gather_tree",
                .doc = "The whole sequences of a beam search, from each step's ids and parents.",
                .inputs = {"Ids", "Parents"},
                .outputs = {"Out"},
                .infer_shape =
                    [](ShapeContext& ctx) {
                      ctx.RequireShape(1, ctx.InputOfRank(0, 3));
                      InferSameShape(ctx);
                    },
                .kernels = {SCULL_KERNEL_FOR(GatherTreeCpu, int64_t), SCULL_KERNEL_FOR(GatherTreeCpu, int32_t)}});
}

}  // namespace scull::core
