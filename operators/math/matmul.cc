#include "operators/math/matmul.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/gemm/gemm.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/reduce.h"
#include "operators/math/matmul_plan.h"
#include "operators/narrow_layer.h"
#include "operators/scalar_math.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace matmul {
namespace {

void Resolve(OpDesc& op, Release release) {
  ResolveScalarRank(op, release);
  op.inputs.erase("FusedScales");
}

std::any ParseMul(const Attributes& attrs) {
  return Params{
      .flattens = true, .x_row_axes = attrs.Int("x_num_col_dims", 1), .y_row_axes = attrs.Int("y_num_col_dims", 1)};
}

void RequireNoFusedLayouts(const Attributes& attrs) {
  for (const char* name : {"fused_reshape_X", "fused_reshape_Y", "fused_reshape_Out"}) {
    Require(attrs.Ints(name).empty(), "the attribute {} is not supported; export the model without oneDNN's passes",
            name);
  }
}

std::any ParseMatmul(const Attributes& attrs) {
  RequireNoFusedLayouts(attrs);
  Require(attrs.Int("head_number", 1) == 1, "the attribute head_number is not supported; split the heads by reshaping");
  return Params{.transpose_x = attrs.Bool("transpose_X", false),
                .transpose_y = attrs.Bool("transpose_Y", false),
                .transposes_vectors = true,
                .alpha = attrs.Float("alpha", 1),
                .scalar = ScalarShape(attrs)};
}

std::any ParseMatmulV2(const Attributes& attrs) {
  RequireNoFusedLayouts(attrs);
  return Params{.transpose_x = attrs.Bool("trans_x", false), .transpose_y = attrs.Bool("trans_y", false)};
}

std::any ParseBmm(const Attributes& /*attrs*/) { return Params{}; }

// One operand as a batch of matrices, after any transpose.
struct Matrices {
  Shape batch;
  int64_t rows;
  int64_t columns;
  bool transposed;
};

Matrices AsMatrices(const Shape& shape, const Params& params, Operand operand) {
  const char* name = operand == kX ? "X" : "Y";
  if (params.flattens) {
    const int64_t split = operand == kX ? params.x_row_axes : params.y_row_axes;
    Require(split >= 1 && split < shape.rank(), "{} has {} dimensions and cannot be split after {}; it needs more",
            name, shape.rank(), split);
    return {{}, shape.Product(0, static_cast<int>(split)), shape.Product(static_cast<int>(split), shape.rank()), false};
  }
  Require(shape.rank() >= 1, "{} is a scalar; it must have a dimension at least", name);
  const bool is_vector = shape.rank() == 1;
  const Shape full = !is_vector ? shape : operand == kX ? Shape{1, shape[0]} : Shape{shape[0], 1};
  const int rank = full.rank();
  const bool transposed =
      (operand == kX ? params.transpose_x : params.transpose_y) && (!is_vector || params.transposes_vectors);
  return {full.Axes(0, rank - 2), full[rank - (transposed ? 1 : 2)], full[rank - (transposed ? 2 : 1)], transposed};
}

Shape ProductShape(const ShapeContext& ctx, const Plan& plan) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  const Shape& y = ctx.InputShape(kY);
  Shape out = params.flattens ? x.Axes(0, static_cast<int>(params.x_row_axes)) : plan.batch;
  if (params.flattens) {
    for (const int64_t dim : y.Axes(static_cast<int>(params.y_row_axes), y.rank())) out.push_back(dim);
    return out;
  }
  if (x.rank() > 1 || plan.forward.m != 1) out.push_back(plan.forward.m);
  if (y.rank() > 1 || plan.forward.n != 1) out.push_back(plan.forward.n);
  return out.rank() == 0 ? params.scalar : out;
}

// Returns the shape of the product.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Matrices x = AsMatrices(ctx.InputShape(kX), params, kX);
  const Matrices y = AsMatrices(ctx.InputShape(kY), params, kY);
  Require(x.columns == y.rows, "X has {} columns but Y has {} rows; they must be equal", x.columns, y.rows);
  const int rank = std::max(x.batch.rank(), y.batch.rank());
  Plan plan{.forward = {x.rows, y.columns, x.columns, kX, x.transposed, kY, y.transposed},
            .alpha = params.alpha,
            .own_batch = {AlignShape(x.batch, rank, -1), AlignShape(y.batch, rank, -1)}};
  const std::optional<Shape> batch = BroadcastShapes(plan.own_batch[kX], plan.own_batch[kY]);
  if (!batch)
    Fail("X is a batch of {} and Y of {}; on each axis they must be equal or one must be 1", x.batch, y.batch);
  plan.batch = *batch;
  const Shape out = ProductShape(ctx, plan);
  TensorType{.shape = out}.RequireValid();
  if (y.batch.numel() == 1 && !x.transposed) {  // Then the batch is just more rows.
    plan.forward.m *= plan.batch.numel();
    plan.batch = plan.own_batch[kX] = plan.own_batch[kY] = {};
  }
  ctx.SetPlan(plan);
  return out;
}

void InferShape(ShapeContext& ctx) {
  const Shape out = MakePlan(ctx);
  ctx.RequireElements(kFusedBias, ctx.plan<Plan>().forward.n);
  ctx.RequireShape(kFusedResidual, out);
  const bool is_fused =
      ctx.HasInput(kFusedBias) || ctx.HasInput(kFusedResidual) || !ctx.epilogue_constants().activation.IsIdentity();
  Require(!is_fused || ctx.KernelDtype() == DataType::kFloat32, "only a float32 product takes fused ops");
  ctx.SetOutput(0, out);
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, MakePlan(ctx).numel());
  ctx.SetOutput(kX, ctx.InputShape(kX));
  ctx.SetOutput(kY, ctx.InputShape(kY));
}

int64_t Flops(const OpContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  return FlopsOf(2.0 * static_cast<double>(plan.batch.numel() * plan.MatrixSize(kOutGrad)) *
                 static_cast<double>(plan.forward.k));
}

// Many small products are shared out whole, and a few large ones each use the team.
void ForEachGemm(Team& team, int64_t count, const GemmShape& gemm, FunctionRef<void(Team&, int64_t)> multiply) {
  if (gemm.m == 0 || gemm.n == 0) return;
  if (count < 2 * int64_t{team.threads()}) {
    for (int64_t index = 0; index < count; ++index) multiply(team, index);
    return;
  }
  const double gemm_ns = 50 + static_cast<double>(gemm.m * gemm.n) * static_cast<double>(gemm.k) * kMultiplyAddNs;
  team.ParallelFor(count, gemm_ns, [&](int64_t begin, int64_t end) {
    Team alone;
    for (int64_t index = begin; index < end; ++index) multiply(alone, index);
  });
}

bool IsNarrow(const OpContext& ctx) { return ctx.constants().precision() != Precision::kFloat32; }

ConvGeometry AsConvolution(const OpContext& ctx, int64_t rows) {
  const GemmShape& gemm = ctx.plan<Plan>().forward;
  return {1, gemm.k, gemm.n, 1, {1, 1}, {rows, rows}, false, ctx.constants().precision()};
}

void PackNarrowCpu(const KernelContext& ctx, Memory& packed) {
  const auto& plan = ctx.plan<Plan>();
  const std::vector<float> scales(plan.forward.n, plan.alpha);
  const std::vector<float> zeros(plan.forward.n);
  const NarrowLayer layer{
      AsConvolution(ctx, 1), {ctx.InputType(kY), ctx.Input(kY)}, kFusedScales, !plan.forward.b_transposed};
  PackNarrowLayer(ctx, layer, scales.data(), ctx.HasInput(kFusedBias) ? ctx.Input(kFusedBias) : zeros.data(), packed);
}

void PackCpu(const KernelContext& ctx, Memory& packed) {
  if (IsNarrow(ctx)) return PackNarrowCpu(ctx, packed);
  const auto& plan = ctx.plan<Plan>();
  const PanelLayout layout(plan.forward.k, plan.forward.n);
  const int64_t matrices = plan.own_batch[kY].numel();
  packed.Reserve(matrices * layout.floats() * sizeof(float));
  ForEachGemm(ctx.team(), matrices, {.m = 8, .n = layout.columns, .k = layout.depth}, [&](Team& team, int64_t index) {
    PackMatrix(team, {ctx.Input(kY) + index * plan.MatrixSize(kY), plan.forward.b_transposed}, plan.alpha, layout,
               packed.data<float>() + index * layout.floats(), ctx.Input(kFusedBias));
  });
}

int64_t PackedBytes(const OpContext& ctx) {
  if (IsNarrow(ctx)) return ctx.InputShape(kY).numel() * SizeOf(ctx.constants().precision());
  const auto& plan = ctx.plan<Plan>();
  return plan.own_batch[kY].numel() * PanelLayout(plan.forward.k, plan.forward.n).floats() * int64_t{sizeof(float)};
}

// The gradient of each operand needs only the other.
int64_t TouchedByGradient(const OpContext& ctx, int slot) {
  return slot > kY || ctx.HasOutput(slot == kX ? kY : kX) ? kAllElements : 0;
}

// For the part of the output that begins at element `start`.
Epilogue EpilogueAt(const KernelContext& ctx, int64_t start) {
  Epilogue epilogue = ctx.epilogue();
  if (epilogue.residual != nullptr) epilogue.residual += start;
  return epilogue;
}

// With a matrix on the right, the product's last axis is its columns whatever the feeds.
int64_t BiasLength(const OpContext& ctx) {
  const Shape& y = ctx.InputShape(kY);
  return y.rank() == 2 ? y[ctx.params<Params>().transpose_y ? 0 : 1] : -1;
}

constexpr EpilogueRule kEpilogue{.engine = EpilogueRule::kGemm,
                                 .bias_length = BiasLength,
                                 .weights = kY,
                                 .bias = kFusedBias,
                                 .residual = kFusedResidual};

constexpr LayerRule kLayer{.weights = kY, .speedup = [](const OpContext& ctx, Precision precision) {
                             std::optional<ConvGeometry> conv =
                                 GeometryOfWeights(ctx.params<Params>(), ctx.InputShape(kY));
                             if (conv) conv->precision = precision;
                             return conv ? NarrowSpeedup(*conv, /*has_fixed_levels=*/false) : 0;
                           }};

void MultiplyNarrowRows(const KernelContext& ctx, Team& team, const float* packed, int64_t first_row, int64_t rows) {
  const ConvGeometry conv = AsConvolution(ctx, rows);
  const int64_t start = first_row * conv.out_channels;
  NarrowConv(team, conv,
             {ctx.Input(kX) + first_row * conv.in_channels, packed, ctx.Output(0) + start, EpilogueAt(ctx, start)});
}

// Some rows of one product of the batch: all of them, if X is transposed.
void MultiplyRows(const KernelContext& ctx, Team& team, int64_t index, int64_t first_row, int64_t rows) {
  if (IsNarrow(ctx)) return MultiplyNarrowRows(ctx, team, ctx.packed(), first_row, rows);
  const auto& plan = ctx.plan<Plan>();
  const PanelLayout layout(plan.forward.k, plan.forward.n);
  const int64_t start = plan.Offset(kOutGrad, index) + first_row * layout.columns;
  GemmPacked(team, rows, {ctx.Input(kX) + plan.Offset(kX, index) + first_row * layout.depth, plan.forward.a_transposed},
             layout, ctx.packed() + plan.MatrixIndex(kY, index) * layout.floats(), ctx.Output(0) + start,
             EpilogueAt(ctx, start));
}

void MatmulCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ShowToWatcher(ctx, plan.forward.k, /*weights_axis=*/plan.forward.b_transposed ? 1 : 0);
  ForEachGemm(ctx.team(), plan.batch.numel(), plan.forward,
              [&](Team& team, int64_t index) { MultiplyRows(ctx, team, index, 0, plan.forward.m); });
}

constexpr TileRule kTiles{.grain =
                              [](const OpContext& ctx) {
                                const auto& plan = ctx.plan<Plan>();
                                return (plan.forward.a_transposed ? plan.forward.m : kGemmRowMultiple) * plan.forward.n;
                              },
                          .reads =
                              [](const OpContext& ctx, int slot, int index, Tile tile) {
                                const auto& plan = ctx.plan<Plan>();
                                if (slot == kFusedResidual) return tile;
                                if (plan.own_batch[kX] != plan.batch) return WholeInput(ctx, slot, index);
                                return MatchingParts(ctx, slot, index, tile, plan.forward.n);
                              },
                          .run =
                              [](const KernelContext& ctx, Tile tile) {
                                const GemmShape& gemm = ctx.plan<Plan>().forward;
                                for (int64_t row = tile.begin / gemm.n, rows = 0; row < tile.end / gemm.n;
                                     row += rows) {
                                  rows = std::min(tile.end / gemm.n - row, gemm.m - row % gemm.m);
                                  MultiplyRows(ctx, ctx.team(), row / gemm.m, row % gemm.m, rows);
                                }
                              }};

// One product for each of the batch, with no weights packed beforehand.
template <typename T>
void MultiplyBatch(const KernelContext& ctx, const GemmShape& gemm, T* out, bool is_forward = false) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t size = gemm.m * gemm.n;
  ForEachGemm(ctx.team(), plan.batch.numel(), gemm, [&](Team& team, int64_t index) {
    const T* a = ctx.Input<T>(gemm.a) + plan.Offset(gemm.a, index);
    const T* b = ctx.Input<T>(gemm.b) + plan.Offset(gemm.b, index);
    T* result = out + index * size;
    if constexpr (std::is_same_v<T, float>) {
      Gemm(team, gemm.m, gemm.n, gemm.k, {a, gemm.a_transposed}, {b, gemm.b_transposed}, plan.alpha, result,
           is_forward ? EpilogueAt(ctx, index * size) : Epilogue());
    } else {
      TypedGemm(team, gemm.m, gemm.n, gemm.k, a, gemm.a_transposed, b, gemm.b_transposed, result);
      if (plan.alpha == 1) return;
      for (int64_t i = 0; i < size; ++i) result[i] = Times(result[i], Convert<T>(plan.alpha));
    }
  });
}

template <typename T>
void UnpackedMatmulCpu(const KernelContext& ctx) {
  if (IsNarrow(ctx)) {  // A quantized layer whose bias the program writes.
    Memory packed;
    PackNarrowCpu(ctx, packed);
    return MultiplyNarrowRows(ctx, ctx.team(), packed.data<float>(), 0, ctx.plan<Plan>().forward.m);
  }
  MultiplyBatch(ctx, ctx.plan<Plan>().forward, ctx.Output<T>(0), /*is_forward=*/true);
}

template <typename T>
void MatmulGradCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  for (const Operand operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    const std::optional<Reduction> sum = plan.GradientSum(operand);
    const Scratch<T> unsummed(sum ? sum->sizes.numel() : 0);
    MultiplyBatch(ctx, plan.Gradient(operand), sum ? unsummed.data() : ctx.Output<T>(operand));
    if (sum) ReduceSum(ctx.team(), *sum, 1, unsummed.data(), ctx.Output<T>(operand));
  }
}

void AddWithGradient(OpRegistry& registry, const std::string& type, const char* doc,
                     std::any (*parse)(const Attributes&)) {
  registry.Add(
      {.type = type,
       .doc = doc,
       .inputs = {"X",
                  {"Y", kWeight},
                  {"FusedBias", kOptional | kWeight},
                  {"FusedResidual", kOptional},
                  {"FusedScales", kOptional | kList | kWeight}},
       .outputs = {"Out"},
       .resolve = Resolve,
       .parse = parse,
       .infer_shape = InferShape,
       .flops = Flops,
       .touched = [](const OpContext& ctx, int slot) { return slot == kY ? WeightsRead(ctx, slot) : kAllElements; },
       .packed_bytes = PackedBytes,
       .algorithm = GemmAlgorithm,
       .gradient = type + "_grad",
       .in_place = {{kFusedResidual, 0}},
       .layer = &kLayer,
       .tiles = &kTiles,
       .epilogue = &kEpilogue,
       .kernels = {{.run = MatmulCpu, .pack = PackCpu, .run_unpacked = UnpackedMatmulCpu<float>},
                   SCULL_KERNEL_FOR(UnpackedMatmulCpu, double),
                   SCULL_KERNEL_FOR(UnpackedMatmulCpu, int32_t),
                   SCULL_KERNEL_FOR(UnpackedMatmulCpu, int64_t)}});
  registry.Add(
      {.type = type + "_grad",
       .doc = "The gradients of " + type + ".",
       .inputs = {"X", "Y", "Out@GRAD"},
       .outputs = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}},
       .parse = parse,
       .infer_shape = InferGradShape,
       .flops = [](const OpContext& ctx) { return Flops(ctx) * (int{ctx.HasOutput(kX)} + int{ctx.HasOutput(kY)}); },
       .touched = TouchedByGradient,
       .algorithm = GemmAlgorithm,
       .kernels = SCULL_FLOAT_KERNELS(MatmulGradCpu)});
}

}  // namespace

std::optional<ConvGeometry> GeometryOfWeights(const Params& params, const Shape& y) {
  if (y.rank() != 2 || y.numel() == 0 || params.transpose_x) return std::nullopt;
  return ConvGeometry{1, y[params.transpose_y ? 1 : 0], y[params.transpose_y ? 0 : 1], 1, {1, 1}, {0, 0}};
}

}  // namespace matmul

void AddMatmulOps(OpRegistry& registry) {
  using namespace matmul;
  AddWithGradient(registry, "mul", "The product of X and Y, each flattened to a matrix.", ParseMul);
  AddWithGradient(registry, "matmul", "alpha times a batched matrix product.", ParseMatmul);
  AddWithGradient(registry, "matmul_v2", "A batched matrix product, broadcast as numpy does.", ParseMatmulV2);
  AddWithGradient(registry, "bmm", "A batched matrix product.", ParseBmm);
}

}  // namespace scull::core
