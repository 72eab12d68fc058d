// Which instructions this CPU has for int8 and bfloat16, and what they gain over float32.
#pragma once

#include <string>

namespace scull::core {

// A dot product multiplies the narrow numbers in two 32-bit lanes and adds them all to a third. The forms for bytes
// take unsigned inputs and signed weights, and all give the same exact sums.
enum class DotForm {
  kPortableBytes,
  kVnni,
  kPairs,  // For ByteRange::kSmallPairs.
  kSigns,  // For ByteRange::kSymmetric.
  kSdot,   // Arm's.
  kPortableBfloat16,
  kBfloat16,
};

// What is known of int8 weights. Each allows all that the next does.
enum class ByteRange {
  kSmallPairs,  // Each two that share 16 bits add up to 128 at most, either way from 0.
  kSymmetric,   // None is -128.
  kAny,
};

// For the instruction set that the kernels use.
DotForm DotFormFor(ByteRange weights);
DotForm DotFormForBfloat16();

// About how many times as many multiplications a form does as float32's FMAs, in the same time.
double GainOf(DotForm form);

// Such as "AVX-512, VNNI". A tuning holds for the CPUs that give the same.
std::string KindOfCpu();

struct DotOverride {
  bool hides_instructions = false;  // VNNI, bfloat16 and Arm's dot products.
  bool always_gains = false;        // Then the gain of every form is infinite, so that each layer takes it.
};
// No kernel may be running.
void OverrideDotsForTest(const DotOverride& pretence);

}  // namespace scull::core
