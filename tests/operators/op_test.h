// An op's test is a table of cases. Each runs on every instruction set that this CPU has, between guard bytes, on one
// and on three threads, in both layouts; on the simulated GPU; on a real one if there is one; and, if the op has a
// gradient, against finite differences.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "framework/program/program.h"
#include "tests/support/array.h"

namespace scull::core {

struct OpCase {
  std::string op;
  std::string name;
  std::multimap<std::string, Array> inputs;  // By slot.
  Attributes attrs;
  std::map<std::string, Array> want;
  std::string error;   // A part of the message, for a case that must fail.
  int64_t flops = -1;  // Checked if set.
  Release release = Release::k2_6;
  bool smooth = true;  // Whether finite differences apply.
};

using OpCases = std::vector<OpCase>;
using IntList = std::vector<int64_t>;

OpCases ActivationCases();
OpCases ImageCases();
OpCases MathCases();
OpCases NetworkCases();
OpCases NormCases();
OpCases ResizeCases();
OpCases SequenceCases();
OpCases TensorCases();

}  // namespace scull::core
