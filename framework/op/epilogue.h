// An epilogue is the element-wise work that a GEMM or a convolution does on its sums before it stores them. The
// compiler moves ops there, which saves a pass over memory for each: the op that has the epilogue is the *producer*,
// and each op that moves is a *consumer*. The CPU's engines and the GPU's all take this one description.
#pragma once

#include <cstdint>
#include <limits>

namespace scull::core {

class OpContext;

// A function of one number that kernels can apply in registers. The default is the identity.
struct Activation {
  // A new curve needs a case in ActivationAt for the GPU, and in ApplySmoothCurve for the CPU.
  enum Curve {
    kLine,       // clamp(slope * x + offset, low, high): relu, relu6 and hard_sigmoid.
    kGatedLine,  // x * that + shift, as in hard_swish.
    kSilu,       // From here on they are smooth, and give slope * curve(x) + shift.
    kGelu,
    kGeluByTanh,
  };

  float slope = 1;
  float offset = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Curve curve = kLine;
  float shift = 0;

  bool operator==(const Activation&) const = default;
  bool IsIdentity() const { return *this == Activation{}; }
  bool IsClamp() const { return slope == 1 && offset == 0 && curve == kLine; }
  constexpr bool IsGated() const { return curve == kGatedLine; }
  constexpr bool IsSmooth() const { return curve >= kSilu; }
};

// out = activation(sum + bias + residual) * scale + shift. Any pointer may be null.
template <typename T>
struct EpilogueOf {
  const T* bias = nullptr;      // For each column or channel.
  const T* residual = nullptr;  // Laid out like the output, which it may be.
  Activation activation;
  const T* scale = nullptr;  // These two rescale, and are one number each.
  const T* shift = nullptr;

  const Activation* ActivationIfAny() const { return activation.IsIdentity() ? nullptr : &activation; }
};
using Epilogue = EpilogueOf<float>;

// What a producer has of its consumers, beside their operands.
struct EpilogueConstants {
  Activation activation;
  float epsilon = 0;  // Of a batch norm.
};

// What a consumer declares itself to be.
struct EpilogueStage {
  // A sum or a product is of the first two inputs. A batch norm's scale, bias, mean and variance follow its image.
  enum Kind { kNone, kAdd, kMultiply, kBatchNorm, kActivation };

  Kind kind = kNone;
  int64_t axis = -1;  // From which the smaller operand is broadcast.
  EpilogueConstants constants;
};

// What a producer declares.
struct EpilogueRule {
  enum Engine { kConvolution, kGemm };

  Engine engine;
  int64_t (*bias_length)(const OpContext& ctx);  // -1 if it could be another for other feeds.
  int weights;
  // The input slots for the consumers' operands, in the order in which they apply. -1 where the op has none.
  int bias;
  int batch_norm = -1;  // These three are folded into the packed weights.
  int weight_scale = -1;
  int weight_shift = -1;
  int residual = -1;
  int scale = -1;
  int shift = -1;
};

}  // namespace scull::core
