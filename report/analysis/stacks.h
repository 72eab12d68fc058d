// Time by call stack, as a flame graph shows it: the caller's ranges, then the model, its layers, and the op.
// Like the events table, it sums the threads, and counts the host's time, the GPU's or both, as the state says.
#pragma once

#include <memory>

#include "report/analysis/analysis.h"

namespace scull::core {

enum class FrameKind { kRange, kModel, kLayer, kOp, kRuntime, kGpu };

struct Frame {
  int parent = -1;
  FrameKind kind = FrameKind::kRange;
  std::string name;
  uint64_t calls = 0;
  int64_t self_ns = 0;
  int64_t total_ns = 0;
};

class StackCollector {
 public:
  // Frames of one name and parent are one. That of a fused op has its short name, if `fused` knows it.
  StackCollector(const Analysis& analysis, FusedNames fused);

  // Replay that timeline of the analysis into the result.
  std::unique_ptr<profiler::EventVisitor> Add(const profiler::Timeline& timeline);
  // The first is the root, which has no name. Parents come before their children, and no time is negative.
  std::vector<Frame> Finish();

 private:
  class Visitor;

  int Child(int parent, FrameKind kind, const std::string& name);

  const Analysis& analysis_;
  const FusedNames fused_;
  std::vector<Frame> frames_;
  std::map<std::tuple<int, FrameKind, std::string>, int> children_;
};

}  // namespace scull::core
