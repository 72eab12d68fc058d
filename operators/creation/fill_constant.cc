#include "operators/creation/fill_constant.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using fill_constant::kValueTensor;
using fill_constant::Params;

template <typename T>
T ParseValue(const Attributes& attrs) {
  const std::string text = attrs.String("str_value", "");
  const char* const end = text.data() + text.size();
  // A double cannot hold every int64, which is why Paddle also stores the text.
  if (int64_t whole = 0; std::is_same_v<T, int64_t> && !text.empty()) {
    const std::from_chars_result parsed = std::from_chars(text.data(), end, whole);
    if (parsed.ec == std::errc() && parsed.ptr == end) return static_cast<T>(whole);
  }
  double value = attrs.Double("value", 0);
  if (!text.empty() && std::from_chars(text.data(), end, value).ec == std::errc::invalid_argument) {
    Fail("the attribute str_value is {}; it must be a number", Quote(text));
  }
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (!(std::abs(value) < 0x1p63)) return value > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    return static_cast<T>(static_cast<int64_t>(value));
  }
  return static_cast<T>(value);
}

void Resolve(OpDesc& op, Release release) {
  const std::string text = op.attrs.String("str_value", "");
  const bool unread_by_1_8 = text == "inf" || text == "-inf" || text == "nan";
  if (release == Release::k1_8 && unread_by_1_8) op.attrs.Set("str_value", "0");
}

std::any Parse(const Attributes& attrs) {
  Params params{attrs.Dtype("dtype"), attrs.Ints("shape")};
  VisitDataType(params.dtype, [&]<typename T>(T) {
    const T value = ParseValue<T>(attrs);
    std::memcpy(&params.value_bits, &value, sizeof(value));
  });
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.RequireElements(kValueTensor, 1);
  Require(!ctx.HasInput(kValueTensor) || ctx.InputType(kValueTensor).dtype == params.dtype, "ValueTensor must be {}",
          NameOf(params.dtype));
  ctx.SetOutput(0, RequestedShape(ctx, params.shape), params.dtype);
}

void FillCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const size_t size = SizeOf(params.dtype);
  const void* value = ctx.HasInput(kValueTensor) ? ctx.Input<void>(kValueTensor) : &params.value_bits;
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs / 2, [&](int64_t begin, int64_t end) {
    FillWithCopies(ctx.Output<char>(0) + begin * size, value, size, end - begin);
  });
}

}  // namespace

void AddFillConstantOp(OpRegistry& registry) {
  std::vector<SlotDef> inputs = ShapeInputs();
  inputs.emplace_back("ValueTensor", kOptional);
  registry.Add({.type = "fill_constant",
                .doc = "A tensor of one value.",
                .inputs = inputs,
                .outputs = {"Out"},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = NoFlops,
                .kernels = {{.dtype = std::nullopt, .run = FillCpu}}});
}

}  // namespace scull::core
