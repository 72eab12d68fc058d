#include "platform/dot_products.h"

#include <hwy/targets.h>

#include <cmath>

#include "platform/os/machine.h"
#include "platform/roofline.h"

namespace scull::core {
namespace {

DotOverride dot_override;

struct DotInstructions {
  bool avx2 = false;
  bool avx512 = false;
  bool vnni = false;
  bool sdot = false;
  bool bfloat16 = false;
  bool bfloat16_is_fast = false;
};

DotInstructions FindDotInstructions() {
  DotInstructions has;
#if HWY_ARCH_X86
  has.avx512 = KernelTarget() == HWY_AVX3;
  has.avx2 = KernelTarget() == HWY_AVX2;
  if (!has.avx512 || dot_override.hides_instructions) return has;
  has.vnni = __builtin_cpu_supports("avx512vnni");
  has.bfloat16 = __builtin_cpu_supports("avx512bf16");
  // Intel's cores take longer over this instruction than over the two FMAs that it replaces.
  has.bfloat16_is_fast = has.bfloat16 && __builtin_cpu_is("amd");
#elif HWY_ARCH_ARM_A64
  has.sdot = HasArmDotProducts() && !dot_override.hides_instructions;
#endif
  return has;
}

}  // namespace

DotForm DotFormFor(ByteRange weights) {
  const DotInstructions has = FindDotInstructions();
  if (has.vnni) return DotForm::kVnni;
  if (has.sdot) return DotForm::kSdot;
  if (weights == ByteRange::kSmallPairs && (has.avx2 || has.avx512)) return DotForm::kPairs;
  return weights == ByteRange::kSymmetric && has.avx2 ? DotForm::kSigns : DotForm::kPortableBytes;
}

DotForm DotFormForBfloat16() {
  return FindDotInstructions().bfloat16 ? DotForm::kBfloat16 : DotForm::kPortableBfloat16;
}

double GainOf(DotForm form) {
  if (dot_override.always_gains) return HUGE_VAL;
  switch (form) {
    case DotForm::kVnni:
    case DotForm::kSdot:
      return 4;
    case DotForm::kPairs:  // Three instructions, for which AVX2 has three ports and AVX-512 two.
      return FindDotInstructions().avx2 ? 2 : 4.0 / 3;
    case DotForm::kSigns:
      return 4.0 / 3;
    case DotForm::kBfloat16:
      return FindDotInstructions().bfloat16_is_fast ? 2 : 0.7;
    default:
      return 0.4;
  }
}

std::string KindOfCpu() {
  const DotInstructions has = FindDotInstructions();
  return InstructionSet() + (has.vnni ? ", VNNI" : "") + (has.sdot ? ", dot products" : "") +
         (has.bfloat16_is_fast ? ", bfloat16" : "");
}

void OverrideDotsForTest(const DotOverride& pretence) { dot_override = pretence; }

}  // namespace scull::core
