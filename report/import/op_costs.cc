// Traces give shapes and no costs. A multiply-add counts as two FLOPs and a bias as none, as PyTorch's with_flops has
// it. Other ops get no cost, since their shapes do not tell what they touch: a view or a lookup reads little of its
// input.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <span>

#include "platform/text.h"
#include "report/import/foreign.h"
#include "report/import/op_description.h"

namespace scull::core {
namespace {

using Sizes = std::span<const int64_t>;

struct Work {
  double flops = 0;
  double more_elements = 0;  // That it reads or writes, and that the file does not list.
};

double ProductOf(Sizes sizes) {
  double product = 1;
  for (const int64_t size : sizes) product *= static_cast<double>(std::max<int64_t>(size, 0));
  return product;
}

int64_t Bounded(double count) { return count > 0 ? static_cast<int64_t>(std::min(count, 1e18)) : 0; }

double ElementBytes(std::string_view dtype) {
  static const std::map<std::string_view, double> kBytes = {
      {"double", 8},        {"long int", 8}, {"long", 8},      {"int64", 8},   {"uint64", 8},
      {"c10::Half", 2},     {"float16", 2},  {"bfloat16", 2},  {"int16", 2},   {"short int", 2},
      {"c10::BFloat16", 2}, {"bool", 1},     {"int8", 1},      {"uint8", 1},   {"signed char", 1},
      {"unsigned char", 1}, {"uint16", 2},   {"MLFloat16", 2}, {"BFloat16", 2}};
  const auto found = kBytes.find(dtype);
  return found != kBytes.end() ? found->second : 4;
}

double BytesOfAll(const std::vector<TraceTensor>& tensors) {
  double bytes = 0;
  for (const TraceTensor& tensor : tensors)
    bytes += tensor.shape.empty() ? 0 : ProductOf(tensor.shape) * ElementBytes(tensor.dtype);
  return bytes;
}

Sizes ShapeAt(const std::vector<TraceTensor>& tensors, size_t index) {
  return index < tensors.size() ? Sizes(tensors[index].shape) : Sizes();
}

// Of "[2, 1]", the number for `axis`. One number stands for all axes.
std::optional<double> NumberFor(std::string_view list, size_t axis) {
  if (list.size() < 3) return std::nullopt;
  const std::vector<std::string> parts = Split(list.substr(1, list.size() - 2), ' ');
  if (parts.empty()) return std::nullopt;
  const std::string& part = parts[std::min(axis, parts.size() - 1)];
  int64_t number = 0;
  if (std::from_chars(part.data(), part.data() + part.size(), number).ec != std::errc()) return std::nullopt;
  return static_cast<double>(number);
}

// Each element of the output, or if it is transposed of the input, meets one filter.
double ConvolutionFlops(Sizes images, Sizes filters) {
  return images.empty() || filters.empty() ? 0 : 2 * ProductOf(images) * ProductOf(filters.subspan(1));
}

// Its inputs are: input, weight, bias, stride, padding, dilation, transposed, output_padding, groups.
Work TorchConvolution(Sizes input, Sizes filters, const std::vector<std::string>& arguments) {
  if (input.size() < 3 || input.size() != filters.size() || arguments.size() < 9) return {};
  const bool is_transposed = arguments[6] == "True";
  const double groups = NumberFor("[" + arguments[8] + "]", 0).value_or(1);
  double outputs = ProductOf(input.first(1)) *
                   (is_transposed ? static_cast<double>(filters[1]) * groups : static_cast<double>(filters[0]));
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    const auto stride = NumberFor(arguments[3], axis);
    const auto padding = NumberFor(arguments[4], axis);
    const auto dilation = NumberFor(arguments[5], axis);
    if (!stride || !padding || !dilation || *stride < 1) return {};
    const auto size = static_cast<double>(input[axis + 2]);
    const double reach = *dilation * (static_cast<double>(filters[axis + 2]) - 1) + 1 - 2 * *padding;
    outputs *= is_transposed ? (size - 1) * *stride + reach : std::floor((size - reach) / *stride) + 1;
  }
  return {is_transposed ? ConvolutionFlops(input, filters) : 2 * outputs * ProductOf(filters.subspan(1)), outputs};
}

// Its inputs are the output's gradient, the input and the weight. The last says which gradients are wanted.
Work TorchConvolutionBackward(const OpDescription& op, const std::vector<std::string>& arguments) {
  if (arguments.size() < 11) return {};
  const std::vector<std::string> wanted = Split(arguments[10], ' ');
  const Sizes filters = ShapeAt(op.inputs, 2);
  const double each = ConvolutionFlops(ShapeAt(op.inputs, arguments[7] == "True" ? 1 : 0), filters);
  Work work;
  for (size_t gradient = 0; gradient < std::min<size_t>(wanted.size(), 2); ++gradient) {
    if (wanted[gradient].find("True") == std::string::npos) continue;
    work.flops += each;
    work.more_elements += ProductOf(ShapeAt(op.inputs, gradient + 1));
  }
  return work;
}

Work TorchWork(const OpDescription& op, const std::vector<std::string>& arguments) {
  const std::string& type = op.type;
  const bool has_addend = type == "aten::addmm" || type == "aten::baddbmm";
  const Sizes left = ShapeAt(op.inputs, has_addend ? 1 : 0);
  const Sizes right = ShapeAt(op.inputs, has_addend ? 2 : 1);
  if (type == "aten::convolution") return TorchConvolution(left, right, arguments);
  if (type == "aten::convolution_backward") return TorchConvolutionBackward(op, arguments);
  if (left.empty()) return {};
  if (type == "aten::add" || type == "aten::mul") {
    const double elements = std::max(ProductOf(left), ProductOf(right));
    return {elements, elements};
  }
  if (!(has_addend || type == "aten::mm" || type == "aten::bmm") || right.empty()) return {};
  return {2 * ProductOf(left) * ProductOf(right.last(1)),
          ProductOf(left.first(left.size() - 1)) * ProductOf(right.last(1))};
}

Work OnnxWork(const OpDescription& op) {
  const std::string& type = op.type;
  const Sizes input = ShapeAt(op.inputs, 0);
  const Sizes output = ShapeAt(op.outputs, 0);
  if (input.empty() || output.empty()) return {};
  if (type == "Conv" || type == "FusedConv" || type == "NhwcFusedConv" || type == "ConvTranspose") {
    const Sizes filters = ShapeAt(op.inputs, 1);
    return {filters.size() == input.size() ? ConvolutionFlops(type == "ConvTranspose" ? input : output, filters) : 0};
  }
  const bool is_gemm = type == "Gemm" || type == "FusedGemm";
  if (!is_gemm && type != "MatMul" && type != "FusedMatMul") return {};
  // The attributes are not given, but the first input is transposed if only then its rows are the output's.
  const bool is_transposed =
      type != "MatMul" && input.size() > 1 && output.size() > 1 && input[input.size() - 2] != output[output.size() - 2];
  const double depth = ProductOf(input.last(is_transposed ? 2 : 1).first(1));
  // Weights that were packed in advance are not listed.
  const bool lists_weights = ShapeAt(op.inputs, 1).size() > (is_gemm ? 1 : 0);
  return {2 * ProductOf(output) * depth, lists_weights ? 0 : depth * ProductOf(output.last(1))};
}

}  // namespace

void EstimateCost(std::string_view producer, const std::vector<std::string>& arguments, OpDescription& op) {
  const Work work = producer == kOnnxRuntime ? OnnxWork(op) : TorchWork(op, arguments);
  if (!(work.flops > 0)) return;
  op.flops = Bounded(work.flops);
  op.bytes = Bounded(BytesOfAll(op.inputs) + BytesOfAll(op.outputs) +
                     work.more_elements * ElementBytes(op.inputs.front().dtype));
}

int64_t BytesRead(const OpDescription& op) { return Bounded(BytesOfAll(op.inputs)); }

}  // namespace scull::core
