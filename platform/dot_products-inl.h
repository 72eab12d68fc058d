// The instructions for int8 and bfloat16 that Highway lacks, each beside a portable form. Like Highway's own headers,
// this one is compiled once for each target.
//
// Each struct is a DotForm. Its Add takes a vector of inputs, the address of a vector of weights, and the sums.
#if defined(SCULL_PLATFORM_DOT_PRODUCTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_PLATFORM_DOT_PRODUCTS_INL_H_
#undef SCULL_PLATFORM_DOT_PRODUCTS_INL_H_
#else
#define SCULL_PLATFORM_DOT_PRODUCTS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "platform/dot_products.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::ScalableTag<int32_t>;
using WordVec = hn::Vec<Words>;

struct DotTraits {
  static constexpr bool kIsPortable = false;
  static constexpr bool kSumsFloats = false;  // Whose bits the words then hold.
  static constexpr int kTakenOff = 0;         // From each input, before it is multiplied.
  static constexpr bool kReadsLanes = false;  // Whether it has AddByLane.
};

struct PortableByteDot : DotTraits {
  static constexpr bool kIsPortable = true;

  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    const WordVec loaded = hn::Load(Words(), weights);
    for (int bit = 0; bit < 32; bit += 8) {
      const WordVec input = hn::And(hn::ShiftRightSame(inputs, bit), hn::Set(Words(), 0xFF));
      sums = hn::Add(sums, hn::Mul(input, hn::ShiftRight<24>(hn::ShiftLeftSame(loaded, 24 - bit))));
    }
  }
};

// A bfloat16 is the upper half of a float. The instruction adds the upper product first, and so does this.
struct PortableBfloat16Dot : DotTraits {
  static constexpr bool kIsPortable = true;
  static constexpr bool kSumsFloats = true;

  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    const hn::RebindToFloat<Words> d;
    const WordVec loaded = hn::Load(Words(), weights);
    const WordVec upper = hn::Set(Words(), -0x10000);
    auto total = hn::BitCast(d, sums);
    total = hn::MulAdd(hn::BitCast(d, hn::And(inputs, upper)), hn::BitCast(d, hn::And(loaded, upper)), total);
    total = hn::MulAdd(hn::BitCast(d, hn::ShiftLeft<16>(inputs)), hn::BitCast(d, hn::ShiftLeft<16>(loaded)), total);
    sums = hn::BitCast(Words(), total);
  }
};

// These are assembly because the compiler would need another target for them, and would move the sums about.
#if HWY_TARGET == HWY_AVX3
struct VnniDot : DotTraits {
  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(hn::Load(Words(), weights).raw));
  }
};

struct Bfloat16Dot : DotTraits {
  static constexpr bool kSumsFloats = true;

  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(hn::Load(Words(), weights).raw));
  }
};
#endif

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
using RawWords = decltype(WordVec::raw);

// vpmaddubsw adds two products in 16 bits, and saturates. With small pairs it never has to: 255 * 128 fits.
struct PairDot : DotTraits {
  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    RawWords pairs;
    asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                 : "+v"(sums.raw), "=&v"(pairs)
                 : "v"(inputs.raw), "m"(*reinterpret_cast<const RawWords*>(weights)),
                   "v"(hn::Set(Words(), 0x10001).raw));
  }
};
#endif

#if HWY_TARGET == HWY_AVX2
// Nor does it have to if the inputs are signed, and give their signs to the weights: 128 * 127 * 2 fits.
struct SignDot : DotTraits {
  static constexpr int kTakenOff = 128;

  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    const RawWords centred = hn::Xor(inputs, hn::Set(Words(), static_cast<int32_t>(0x80808080))).raw;
    RawWords pairs;
    asm volatile("vmovdqa %4, %1; vpsignb %2, %1, %1; vpmaddubsw %1, %3, %1; vpmaddwd %5, %1, %1; vpaddd %1, %0, %0"
                 : "+v"(sums.raw), "=&v"(pairs)
                 : "v"(centred), "v"(_mm256_abs_epi8(centred)), "m"(*reinterpret_cast<const RawWords*>(weights)),
                   "v"(hn::Set(Words(), 0x10001).raw));
  }
};
#endif

#if HWY_ARCH_ARM_A64
// sdot takes signed inputs. The directive lets it be assembled in a build for every core.
struct SignedDot : DotTraits {
  static constexpr int kTakenOff = 128;
  static constexpr bool kReadsLanes = true;

  static HWY_INLINE WordVec Centred(WordVec inputs) {
    return hn::Xor(inputs, hn::Set(Words(), static_cast<int32_t>(0x80808080)));
  }
  static HWY_INLINE void Add(WordVec inputs, const int32_t* weights, WordVec& sums) {
    asm volatile(".arch armv8.2-a+dotprod; sdot %0.4s, %1.16b, %2.16b"
                 : "+w"(sums.raw)
                 : "w"(hn::Load(Words(), weights).raw), "w"(Centred(inputs).raw));
  }
  // With one word of the inputs for all the weights.
  template <int Lane>
  static HWY_INLINE void AddByLane(WordVec centred, WordVec weights, WordVec& sums) {
    asm volatile(".arch armv8.2-a+dotprod; sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sums.raw)
                 : "w"(weights.raw), "w"(centred.raw), "i"(Lane));
  }
};
#endif

// Calls `use` with the struct of a form.
template <typename Use>
HWY_INLINE auto WithByteDot([[maybe_unused]] DotForm form, const Use& use) {
#if HWY_TARGET == HWY_AVX3
  if (form == DotForm::kVnni) return use(VnniDot());
#elif HWY_TARGET == HWY_AVX2
  if (form == DotForm::kSigns) return use(SignDot());
#elif HWY_ARCH_ARM_A64
  if (form == DotForm::kSdot) return use(SignedDot());
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if (form == DotForm::kPairs) return use(PairDot());
#endif
  return use(PortableByteDot());
}

template <typename Use>
HWY_INLINE auto WithDot(DotForm form, const Use& use) {
#if HWY_TARGET == HWY_AVX3
  if (form == DotForm::kBfloat16) return use(Bfloat16Dot());
#endif
  return form == DotForm::kPortableBfloat16 ? use(PortableBfloat16Dot()) : WithByteDot(form, use);
}

// Highway's own spends three more instructions on floats that are out of range, which levels never are.
HWY_INLINE WordVec NearestLevel(hn::Vec<hn::RebindToFloat<Words>> x) {
#if HWY_TARGET == HWY_AVX3
  return WordVec{_mm512_maskz_cvtps_epi32(0xFFFF, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return WordVec{_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

// Stores four vectors of levels, each plus `zero`, as bytes. The levels fit in 15 bits, and the bytes saturate.
HWY_INLINE void StoreAsBytes(const WordVec* levels, int zero, uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  const __m512i offset = _mm512_set1_epi16(static_cast<int16_t>(zero));
  const __m512i bytes = _mm512_packus_epi16(_mm512_add_epi16(_mm512_packs_epi32(levels[0].raw, levels[1].raw), offset),
                                            _mm512_add_epi16(_mm512_packs_epi32(levels[2].raw, levels[3].raw), offset));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(to, _mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes));
#elif HWY_TARGET == HWY_AVX2
  const __m256i offset = _mm256_set1_epi16(static_cast<int16_t>(zero));
  const __m256i bytes = _mm256_packus_epi16(_mm256_add_epi16(_mm256_packs_epi32(levels[0].raw, levels[1].raw), offset),
                                            _mm256_add_epi16(_mm256_packs_epi32(levels[2].raw, levels[3].raw), offset));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
  const hn::Rebind<uint8_t, Words> bytes;
  for (size_t i = 0; i < 4; ++i)
    hn::StoreU(hn::DemoteTo(bytes, hn::Add(levels[i], hn::Set(Words(), zero))), bytes, to + i * hn::Lanes(bytes));
#endif
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
