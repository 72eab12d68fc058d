// Discrete Fourier transforms, one axis after another, on Eigen's FFT.
#include <atomic>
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
    fft_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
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

  // Of a real line, in half the time. Only the first half of `line` is written.
  bool TakesReals(int64_t length) const { return chirp_.empty() && length > 1; }
  void Forward(const std::vector<double>& reals, Line& line) { fft_.fwd(line.data(), reals.data(), std::ssize(reals)); }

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

// Where a pass reads or writes: a tensor of the op, or what lies between two passes.
struct Points {
  DataType dtype;
  void* data;

  // Calls `use` with a pointer of the elements' own type.
  void Visit(const auto& use) const {
    if (dtype == DataType::kFloat32) return use(static_cast<float*>(data));
    if (dtype == DataType::kFloat64) return use(static_cast<double*>(data));
    if (dtype == DataType::kComplex64) return use(static_cast<std::complex<float>*>(data));
    use(static_cast<Number*>(data));
  }
};

// The inverse is the forward transform between two conjugations, which `sign` makes of the imaginary parts.
struct PassRun {
  Pass pass;
  int64_t given;  // Points in each line that is read.
  int64_t step;   // Between a line's points.
  Points in;
  Points out;
  bool is_spectrum;
  double sign;
  double scale;

  int64_t Start(int64_t line, int64_t length) const { return line / step * length * step + line % step; }

  void Read(int64_t index, Line& line) const {
    const int64_t read = std::min(given, is_spectrum ? pass.length / 2 + 1 : pass.length);
    in.Visit([&](const auto* from) {
      from += Start(index, given);
      for (int64_t k = 0; k < read; ++k) line[k] = {std::real(from[k * step]), sign * std::imag(from[k * step])};
    });
    for (int64_t k = read; k < pass.length; ++k) line[k] = 2 * k > pass.length ? std::conj(line[pass.length - k]) : 0;
  }

  void Read(int64_t index, std::vector<double>& reals) const {
    in.Visit([&](const auto* from) {
      from += Start(index, given);
      for (int64_t k = 0; k < given; ++k) reals[k] = std::real(from[k * step]);
    });
  }

  void Write(int64_t index, const Line& line) const {
    out.Visit([&]<typename T>(T* to) {
      to += Start(index, pass.kept);
      for (int64_t k = 0; k < pass.kept; ++k) {
        if constexpr (std::is_floating_point_v<T>) {
          to[k * step] = static_cast<T>(scale * line[k].real());
        } else {
          to[k * step] = T(Number(scale * line[k].real(), sign * scale * line[k].imag()));
        }
      }
    });
  }

  void Run(Team& team, int64_t lines) const {
    // Each thread takes lines as they come, so it works out the twiddle factors only once.
    std::atomic<int64_t> next = 0;
    team.ParallelFor(lines, 10.0 * static_cast<double>(pass.length), [&](int64_t /*begin*/, int64_t /*end*/) {
      if (next.load() >= lines) return;
      LineTransform transform(pass.length);
      const bool is_real = !IsComplex(in.dtype) && transform.TakesReals(pass.length);
      Line line(pass.length);
      std::vector<double> reals(is_real ? pass.length : 0);
      for (int64_t index = next++; index < lines; index = next++) {
        if (is_real) {
          Read(index, reals);
          transform.Forward(reals, line);
          for (int64_t k = pass.length / 2 + 1; k < pass.kept; ++k) line[k] = std::conj(line[pass.length - k]);
        } else {
          Read(index, line);
          transform.Forward(line);
        }
        Write(index, line);
      }
    });
  }
};

void TransformCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& passes = ctx.plan<std::vector<Pass>>();
  const bool divides = (params.scaling == Scaling::kForward) == params.is_forward;
  Shape shape = ctx.InputShape(0);
  Points in{ctx.InputType(0).dtype, const_cast<void*>(ctx.Input<void>(0))};
  Line read;
  for (const Pass& pass : passes) {
    const bool is_last = &pass == &passes.back();
    const int64_t lines = shape.numel() / shape[pass.axis];
    Line written(is_last ? 0 : lines * pass.kept);
    const Points out =
        is_last ? Points{ctx.OutputType(0).dtype, ctx.Output<void>(0)} : Points{DataType::kComplex128, written.data()};
    const auto points = static_cast<double>(pass.length);
    PassRun{.pass = pass,
            .given = shape[pass.axis],
            .step = shape.Product(pass.axis + 1, shape.rank()),
            .in = in,
            .out = out,
            .is_spectrum = params.kind == Kind::kToReal && is_last,
            .sign = params.is_forward ? 1.0 : -1.0,
            .scale = 1 / (params.scaling == Scaling::kBoth ? std::sqrt(points)
                          : divides                        ? points
                                                           : 1)}
        .Run(ctx.team(), lines);
    shape[pass.axis] = pass.kept;
    in = out;
    read = std::move(written);
  }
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
