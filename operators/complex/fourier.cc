// Discrete Fourier transforms, one axis after another, on Eigen's FFT.
#include <bit>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "framework/op/op_registry.h"
#include "operators/complex/complex.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace fourier {
namespace {

using namespace complex_numbers;
using Line = std::vector<Number>;

// Keeps the padded length of Bluestein's algorithm within the int that Eigen counts in.
constexpr int64_t kLongestAxis = 1 << 28;

// Unscaled, for lines of one length.
class LineTransform {
 public:
  explicit LineTransform(int64_t length) {
    // Eigen's cost for each point grows with the length's largest prime factor. For a large one, Bluestein's algorithm
    // makes the transform a convolution with a chirp, at a power of two.
    constexpr int64_t kLargestFactor = 31;
    int64_t rest = length;
    for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest == 1) return;
    Line filter(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    for (int64_t k = 0; k < length; ++k) {
      chirp_.push_back(
          std::polar(1.0, -std::numbers::pi * static_cast<double>(k * k % (2 * length)) / static_cast<double>(length)));
      filter[k] = filter[(filter.size() - k) % filter.size()] = std::conj(chirp_[k]);
    }
    fft_.fwd(filter_, filter);
  }

  void Forward(Line& line) {
    if (line.size() == 1) return;
    if (chirp_.empty()) {
      fft_.fwd(spectrum_, line);
      return line.swap(spectrum_);
    }
    std::ranges::transform(line, chirp_, line.begin(), std::multiplies());
    line.resize(filter_.size());
    fft_.fwd(spectrum_, line);
    std::ranges::transform(spectrum_, filter_, spectrum_.begin(), std::multiplies());
    fft_.inv(line, spectrum_);
    line.resize(chirp_.size());
    std::ranges::transform(line, chirp_, line.begin(), std::multiplies());
  }

 private:
  Eigen::FFT<double> fft_;
  Line chirp_;
  Line filter_;
  Line spectrum_;
};

enum class Kind { kComplex, kFromReal, kToReal };
enum class Scaling { kBackward, kForward, kBoth };

struct Params {
  Kind kind;
  std::vector<int64_t> axes;
  Scaling scaling;  // The direction that divides by the length.
  bool is_forward;
  bool is_one_sided;
  int64_t real_length;
};

template <Kind Of>
std::any Parse(const Attributes& attrs) {
  Params params{Of,
                attrs.Ints("axes"),
                static_cast<Scaling>(attrs.Choice("normalization", {"backward", "forward", "ortho"})),
                attrs.Bool("forward", true),
                attrs.Bool("onesided", false),
                attrs.Int("last_dim_size", 0)};
  Require(!params.axes.empty(), "the attribute axes is empty; name at least one");
  return params;
}

// A line is completed to `length` as the spectrum of a real signal is, and `kept` points of its transform are kept.
struct Pass {
  int axis;
  int64_t length;
  int64_t kept;
};

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  Shape shape = ctx.InputShape(0);
  std::vector<Pass> passes;
  for (const int64_t named : params.axes) {
    const int axis = shape.ResolveAxis(named);
    Require(shape.rank() > 0 && shape[axis] > 0, "X has the shape {}; an axis to transform must have points", shape);
    Require(std::ranges::find(passes, axis, &Pass::axis) == passes.end(), "the axis {} is named twice", axis);
    passes.push_back({axis, shape[axis], shape[axis]});
  }
  Pass& last = passes.back();
  if (params.kind == Kind::kFromReal && params.is_one_sided) last.kept = last.length / 2 + 1;
  if (params.kind == Kind::kToReal)
    last.kept = last.length = params.real_length > 0 ? params.real_length : 2 * (last.length - 1);
  for (const Pass& pass : passes)
    Require(pass.length > 0 && pass.length <= kLongestAxis, "a transform has {} points; it must have from 1 to {}",
            pass.length, kLongestAxis);
  shape[last.axis] = last.kept;
  if (params.kind == Kind::kFromReal) std::ranges::reverse(passes);  // The others then have half the lines.
  const DataType dtype = ctx.InputType(0).dtype;
  ctx.SetOutput(0, shape, params.kind == Kind::kToReal ? RealOf(dtype) : ComplexOf(dtype));
  ctx.SetPlan(std::move(passes));
}

Line RunPass(Team& team, const Pass& pass, bool is_spectrum, const Shape& shape, const Line& in) {
  const int64_t given = shape[pass.axis];
  const int64_t step = shape.Product(pass.axis + 1, shape.rank());
  const int64_t lines = shape.numel() / given;
  Line out(lines * pass.kept);
  team.ParallelFor(lines, 20.0 * static_cast<double>(pass.length), [&](int64_t index, int64_t end) {
    LineTransform transform(pass.length);
    Line line(pass.length);
    for (; index < end; ++index) {
      const auto point = [&](int64_t k) {
        return k < given ? in[(index / step * given + k) * step + index % step] : 0;
      };
      for (int64_t k = 0; k < pass.length; ++k)
        line[k] = is_spectrum && 2 * k > pass.length ? std::conj(point(pass.length - k)) : point(k);
      transform.Forward(line);
      for (int64_t k = 0; k < pass.kept; ++k) out[(index / step * pass.kept + k) * step + index % step] = line[k];
    }
  });
  return out;
}

void TransformCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& passes = ctx.plan<std::vector<Pass>>();
  Shape shape = ctx.InputShape(0);
  // The inverse is the forward transform between two conjugations.
  const auto turned = [&](Number z) { return params.is_forward ? z : std::conj(z); };
  Line values(shape.numel());
  for (int64_t at = 0; at < std::ssize(values); ++at) values[at] = turned(Read(ctx, 0, at));
  double points = 1;
  for (const Pass& pass : passes) {
    values = RunPass(ctx.team(), pass, params.kind == Kind::kToReal && &pass == &passes.back(), shape, values);
    shape[pass.axis] = pass.kept;
    points *= static_cast<double>(pass.length);
  }
  const bool divides = (params.scaling == Scaling::kForward) == params.is_forward;
  const double divisor = params.scaling == Scaling::kBoth ? std::sqrt(points) : divides ? points : 1;
  for (int64_t at = 0; at < std::ssize(values); ++at) Write(ctx, at, turned(values[at]) / divisor);
}

}  // namespace
}  // namespace fourier

void AddFourierOps(OpRegistry& registry) {
  using namespace fourier;
  const auto add = [&](const char* type, const char* doc, std::any (*parse)(const Attributes&),
                       std::vector<Kernel> kernels) {
    registry.Add({.type = type,
                  .doc = doc,
                  .inputs = {"X"},
                  .outputs = {"Out"},
                  .parse = parse,
                  .infer_shape = InferShape,
                  .takes_complex = true,
                  .kernels = std::move(kernels)});
  };
  add("fft_c2c", "The Fourier transform of complex numbers, along some axes.", Parse<Kind::kComplex>,
      ForComplex(TransformCpu));
  add("fft_r2c", "The Fourier transform of real numbers, or the half of it that the rest mirrors.",
      Parse<Kind::kFromReal>, ForFloats(TransformCpu));
  add("fft_c2r", "The real Fourier transform of a spectrum, given its first half.", Parse<Kind::kToReal>,
      ForComplex(TransformCpu));
}

}  // namespace scull::core
