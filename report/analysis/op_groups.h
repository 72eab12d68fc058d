// Ops summed over plans and profiles, and set against the machine's roofline.
#pragma once

#include <optional>
#include <span>

#include "report/analysis/op_times.h"

namespace scull::core {

// One op of a program, whatever shapes it had.
struct OpGroup {
  // The same in another run of the program, even after ops have been added before it.
  std::string identity;
  std::vector<const OpTime*> members;  // The longest first.
  uint64_t calls = 0;
  double ns = 0;

  // Of a typical call of each member whose cost is known, times its calls.
  double flops = 0;
  double bytes = 0;
  double costed_ns = 0;
  double roof_ns = 0;  // The least time on one core; 0 if the machine was not measured.

  const OpTime& main() const { return *members.front(); }
  // Of what the plan's threads could do at best.
  std::optional<double> RooflineShare() const;
};

// The longest first. `model_of` gives a text that only the ops of one model share.
std::vector<OpGroup> GroupOps(const OpTimes& ops, FunctionRef<std::string(const OpTime&)> model_of);

// The plan's threads, or the machine's CPUs if those are fewer.
int CoresOf(const OpTime& op);
// "Winograd on AVX2", "int8 GEMM on AVX2", "cuBLAS", "host fallback"; "" if it is not known.
std::string ImplementationOf(const OpTime& op);
// "int8", "bfloat16", one of those after "part-" for a fusion group that mixes precisions, or "".
std::string NarrowPrecisionOf(const proto::Plan::Node& node);
// Its name, and the variable that it writes if that is known.
std::string LabelOf(const OpTime& op);

}  // namespace scull::core
