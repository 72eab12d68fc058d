// Ops on complex numbers compute in complex128, and read and write any of the four types through these.
#pragma once

#include <complex>

#include "framework/op/op_context.h"
#include "operators/typed_kernels.h"

namespace scull::core::complex_numbers {

using Number = std::complex<double>;

inline bool IsWide(DataType dtype) { return dtype == DataType::kFloat64 || dtype == DataType::kComplex128; }
inline DataType RealOf(DataType dtype) { return IsWide(dtype) ? DataType::kFloat64 : DataType::kFloat32; }
inline DataType ComplexOf(DataType dtype) { return IsWide(dtype) ? DataType::kComplex128 : DataType::kComplex64; }

inline Number Read(const KernelContext& ctx, int slot, int64_t at) {
  const DataType dtype = ctx.InputType(slot).dtype;
  if (!IsComplex(dtype)) return IsWide(dtype) ? ctx.Input<double>(slot)[at] : ctx.Input<float>(slot)[at];
  return IsWide(dtype) ? ctx.Input<Number>(slot)[at] : Number(ctx.Input<std::complex<float>>(slot)[at]);
}

// A real output takes the real part.
inline void Write(const KernelContext& ctx, int64_t at, Number value) {
  const DataType dtype = ctx.OutputType(0).dtype;
  if (dtype == DataType::kComplex128) ctx.Output<Number>(0)[at] = value;
  if (dtype == DataType::kComplex64) ctx.Output<std::complex<float>>(0)[at] = value;
  if (dtype == DataType::kFloat64) ctx.Output<double>(0)[at] = value.real();
  if (dtype == DataType::kFloat32) ctx.Output<float>(0)[at] = static_cast<float>(value.real());
}

inline std::vector<Kernel> ForComplex(KernelFunction run) {
  return {{.dtype = DataType::kComplex64, .run = run}, {.dtype = DataType::kComplex128, .run = run}};
}
inline std::vector<Kernel> ForEither(KernelFunction run) {
  std::vector<Kernel> kernels = ForFloats(run);
  std::ranges::copy(ForComplex(run), std::back_inserter(kernels));
  return kernels;
}

}  // namespace scull::core::complex_numbers
