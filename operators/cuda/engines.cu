#include <climits>

#include "operators/cpu/strided_copy.h"
#include "operators/cuda/engines.h"

namespace scull::core {
namespace {

struct ApplyEpilogue {
  Epilogue epilogue;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t channel = index % epilogue.channels;
    float value = in[index];
    if (epilogue.scales != nullptr) value *= epilogue.scales[channel];
    if (epilogue.biases != nullptr) value += epilogue.biases[channel];
    if (epilogue.residual != nullptr) value += epilogue.residual[index];
    value = RampAt(epilogue.ramp, value);
    if (epilogue.last_scale != nullptr) value *= *epilogue.last_scale;
    out[index] = epilogue.last_shift != nullptr ? value + *epilogue.last_shift : value;
  }
};

template <typename Word>
struct FillWords {
  Word value;
  Word* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = value; }
};

// Strides count bytes.
template <typename Word>
struct MoveWords {
  int rank;
  CopyPlan::Axis axes[CopyPlan::kMostAxes + 1];
  const char* from;
  char* to;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const char* source = from;
    char* target = to;
    for (int axis = rank - 1; axis >= 0; index /= axes[axis--].size) {
      source += index % axes[axis].size * axes[axis].from_stride;
      target += index % axes[axis].size * axes[axis].to_stride;
    }
    *reinterpret_cast<Word*>(target) = *reinterpret_cast<const Word*>(source);
  }
};

// The widest word that divides `bytes`.
template <typename Visit>
void VisitWord(uint64_t bytes, const Visit& visit) {
  if (bytes % 8 == 0) return visit(uint64_t{});
  if (bytes % 4 == 0) return visit(uint32_t{});
  return bytes % 2 == 0 ? visit(uint16_t{}) : visit(uint8_t{});
}

}  // namespace

int Narrow(int64_t size) {
  Require(size <= INT_MAX, "a size is {}, and NVIDIA's libraries stop at 2^31; use a smaller batch", size);
  return static_cast<int>(size);
}

void ProduceWithEpilogue(CudaDevice& gpu, int64_t count, const Epilogue& epilogue, float* out,
                         FunctionRef<void(float*)> produce) {
  if (count == 0) return;
  const DeviceScratch<> apart(gpu, epilogue.residual == out ? count : 0);
  float* produced = epilogue.residual == out ? apart.data() : out;
  produce(produced);
  const bool has_work = epilogue.scales || epilogue.biases || epilogue.residual || epilogue.last_scale ||
                        epilogue.last_shift || !epilogue.ramp.IsIdentity();
  if (has_work) Launch(gpu, count, ApplyEpilogue{epilogue, produced, out});
}

// cuBLAS is column-major, and sees each of our matrices as its transpose. So it is asked for C' = B' * A'.
void Multiply(CudaDevice& gpu, const MatrixProduct& product, float* out) {
  const int64_t count = product.batch * product.m * product.n;
  if (count == 0 || product.k == 0) return Fill(gpu, count, sizeof(float), 0, out);
  const int m = Narrow(product.m);
  const int n = Narrow(product.n);
  const int k = Narrow(product.k);
  gpu.Sgemm({.transpose_a = product.b_transposed,
             .transpose_b = product.a_transposed,
             .m = n,
             .n = m,
             .k = k,
             .alpha = product.alpha,
             .a = product.b,
             .lda = product.b_transposed ? k : n,
             .b = product.a,
             .ldb = product.a_transposed ? m : k,
             .c = out,
             .ldc = n,
             .batch = Narrow(product.batch),
             .a_stride = product.b_stride,
             .b_stride = product.a_stride});
}

void Fill(CudaDevice& gpu, int64_t count, size_t element_bytes, uint64_t bits, void* out) {
  VisitWord(element_bytes, [&](auto word) {
    using Word = decltype(word);
    Launch(gpu, count, FillWords<Word>{static_cast<Word>(bits), static_cast<Word*>(out)});
  });
}

void Move(CudaDevice& gpu, const CopyPlan& plan, const void* from, void* to) {
  const CopyPlan::Loops loops = plan.AsLoops();
  if (loops.axes.empty()) return;
  const char* source = static_cast<const char*>(from) + loops.from_offset;
  char* target = static_cast<char*>(to) + loops.to_offset;
  const std::span<const CopyPlan::Axis> outer(loops.axes.data(), loops.axes.size() - 1);
  const int64_t element_bytes = loops.axes.back().size;
  uint64_t alignment = element_bytes | reinterpret_cast<uintptr_t>(source) | reinterpret_cast<uintptr_t>(target);
  for (const CopyPlan::Axis& axis : outer) alignment |= axis.from_stride | axis.to_stride;
  VisitWord(alignment, [&](auto word) {
    constexpr int64_t kBytes = sizeof(word);
    MoveWords<decltype(word)> body{.from = source, .to = target};
    for (const CopyPlan::Axis& axis : outer) body.axes[body.rank++] = axis;
    if (element_bytes > kBytes) body.axes[body.rank++] = {element_bytes / kBytes, kBytes, kBytes};
    int64_t count = 1;
    for (int axis = 0; axis < body.rank; ++axis) count *= body.axes[axis].size;
    Launch(gpu, count, body);
  });
}

void Move(CudaDevice& gpu, const TensorType& from_type, const void* from, const TensorType& to_type, void* to) {
  if (from_type.layout == to_type.layout) return gpu.Copy(to, from, from_type.bytes());
  std::vector<CopyPlan::Axis> axes(from_type.shape.rank());
  for (int axis = 0; axis < from_type.shape.rank(); ++axis) {
    axes[axis] = {from_type.shape[axis], from_type.Strides()[axis], to_type.Strides()[axis]};
  }
  Move(gpu, CopyPlan(SizeOf(from_type.dtype), axes), from, to);
}

}  // namespace scull::core
