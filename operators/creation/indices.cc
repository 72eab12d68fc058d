// Ops that make or renumber indices.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace indices {
namespace {

struct Triangle {
  bool is_lower;
  int64_t rows;
  int64_t columns;
  int64_t diagonal;
  DataType dtype;

  // The columns that it has in a row.
  std::pair<int64_t, int64_t> Span(int64_t row) const {
    const int64_t border = std::clamp<int64_t>(row + diagonal + (is_lower ? 1 : 0), 0, columns);
    return {is_lower ? 0 : border, is_lower ? border : columns};
  }
};

template <bool IsLower>
std::any ParseTriangle(const Attributes& attrs) {
  constexpr int64_t kMost = 1 << 24;
  const int64_t rows = attrs.Int(IsLower ? "rows" : "row", 0);
  const int64_t columns = attrs.Int(IsLower ? "cols" : "col", 0);
  Require(std::min(rows, columns) >= 0 && std::max(rows, columns) <= kMost,
          "the matrix is {} by {}; each side must be from 0 to {}", rows, columns, kMost);
  return Triangle{IsLower, rows, columns, std::clamp(attrs.Int("offset", 0), -rows, columns), attrs.Dtype("dtype")};
}

void InferTriangle(ShapeContext& ctx) {
  const auto& triangle = ctx.params<Triangle>();
  int64_t count = 0;
  for (int64_t row = 0; row < triangle.rows; ++row) count += triangle.Span(row).second - triangle.Span(row).first;
  ctx.SetOutputType(0, {triangle.dtype, {2, count}});
}

template <typename T>
void TriangleCpu(const KernelContext& ctx) {
  const auto& triangle = ctx.params<Triangle>();
  const int64_t count = ctx.OutputShape(0)[1];
  T* out = ctx.Output<T>(0);
  for (int64_t row = 0; row < triangle.rows; ++row) {
    for (auto [column, end] = triangle.Span(row); column < end; ++column, ++out) {
      out[0] = static_cast<T>(row);
      out[count] = static_cast<T>(column);
    }
  }
}

struct Shard {
  int64_t all_indices;
  int64_t size;
  int64_t number;
  int64_t elsewhere;
};

std::any ParseShard(const Attributes& attrs) {
  const int64_t all = attrs.Int("index_num", 0);
  const int64_t shards = attrs.Int("nshards", 0);
  const int64_t number = attrs.Int("shard_id", 0);
  Require(all > 0 && number >= 0 && number < shards,
          "it asks for shard {} of {}, of {} indices; there must be such a shard, and some indices", number, shards,
          all);
  return Shard{all, (all - 1) / shards + 1, number, attrs.Int("ignore_value", -1)};
}

template <typename T>
void ShardCpu(const KernelContext& ctx) {
  const auto& shard = ctx.params<Shard>();
  for (int64_t at = 0; at < ctx.InputShape(0).numel(); ++at) {
    const int64_t index = ctx.Input<T>(0)[at];
    Require(index >= 0 && index < shard.all_indices, "X holds {}; it must be from 0 up to index_num, which is {}",
            index, shard.all_indices);
    ctx.Output<T>(0)[at] = static_cast<T>(index / shard.size == shard.number ? index % shard.size : shard.elsewhere);
  }
}

}  // namespace
}  // namespace indices

void AddIndexOps(OpRegistry& registry) {
  using namespace indices;
  const auto add_triangle = [&](const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
    registry.Add({.type = type,
                  .doc = doc,
                  .outputs = {"out"},
                  .parse = parse,
                  .infer_shape = InferTriangle,
                  .flops = NoFlops,
                  .kernels = {SCULL_KERNEL_FOR(TriangleCpu, int64_t), SCULL_KERNEL_FOR(TriangleCpu, int32_t)}});
  };
  add_triangle("tril_indices", "The rows and the columns of a matrix's lower triangle.", ParseTriangle<true>);
  add_triangle("triu_indices", "The rows and the columns of a matrix's upper triangle.", ParseTriangle<false>);
  registry.Add({.type = "shard_index",
                .doc = "Each index as counted within one shard of them all, or ignore_value if it is in another.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = ParseShard,
                .infer_shape = InferSameShape,
                .kernels = {SCULL_KERNEL_FOR(ShardCpu, int64_t), SCULL_KERNEL_FOR(ShardCpu, int32_t)}});
}

}  // namespace scull::core
