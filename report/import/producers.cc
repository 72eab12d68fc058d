#include "report/import/producers.h"

#include <algorithm>
#include <map>

#include "platform/profiler/well_known.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

const std::map<std::string_view, proto::EventName::Kind> kKinds = {{"cpu_op", proto::EventName::OP},
                                                                   {"Operator", proto::EventName::OP},
                                                                   {"Op", proto::EventName::OP},
                                                                   {"Node", proto::EventName::OP},
                                                                   {"cuda_runtime", proto::EventName::GPU_API},
                                                                   {"cuda_driver", proto::EventName::GPU_API},
                                                                   {"CudaRuntime", proto::EventName::GPU_API},
                                                                   {"Runtime", proto::EventName::GPU_API},
                                                                   {"scull", proto::EventName::DETAIL}};

proto::EventName::Kind KindOfEvent(const TraceEvent& event) {
  // In scull's own traces Paddle's name is that of a user's range, which holds the steps.
  if (event.name.starts_with("ProfilerStep#") ||
      (event.name.starts_with("ProfileStep#") && event.category != "user_annotation") ||
      (event.category == "Session" && event.name == "model_run")) {
    return proto::EventName::STEP;
  }
  if (event.category == "Node" && (event.name.ends_with("_fence_before") || event.name.ends_with("_fence_after")))
    return proto::EventName::RANGE;
  const auto known = kKinds.find(event.category);
  return known != kKinds.end() ? known->second : proto::EventName::RANGE;
}

Slice::Context ContextOf(const TraceEvent& event) {
  if (event.category == "Forward") return Slice::Context::kLayer;
  if (event.is_backward && event.sequence) return Slice::Context::kBackward;
  if (event.category != "python_function") return Slice::Context::kNone;
  if (event.name.starts_with("nn.Module: ")) return Slice::Context::kLayer;
  // The others are "<built-in ...>", or "file.py(12): function" with the path cut at the package.
  const bool is_users = !event.name.starts_with('<') && !event.name.starts_with("torch/") &&
                        event.name.find("/torch/") == std::string::npos;
  return is_users ? Slice::Context::kFunction : Slice::Context::kNone;
}

// A node's name is its path through the model's layers.
std::string ScopeOfNode(std::string_view node) {
  const size_t end = node.rfind('/');
  if (end == std::string::npos || end == 0) return "";
  return (node.starts_with('/') ? "" : "/") + std::string(node.substr(0, end + 1));
}

// Null if the event says no more than its name.
std::shared_ptr<OpDescription> DescribeEvent(TraceEvent& event) {
  const bool is_collective = event.category == "Communication";
  const bool has_shapes =
      std::ranges::any_of(event.inputs, [](const TraceTensor& input) { return !input.shape.empty(); });
  if (!has_shapes && !is_collective && event.op_type.empty() && !event.flops) return nullptr;
  const auto op = std::make_shared<OpDescription>();
  op->type = event.op_type.empty() ? event.name : event.op_type;
  op->instance = event.category == "Node" ? NodeOfEvent(event.name) : event.category == "Op" ? event.label : "";
  op->scope = ScopeOfNode(op->instance);
  op->inputs = std::move(event.inputs);
  op->outputs = std::move(event.outputs);
  op->ran_on = event.provider.substr(0, event.provider.find("ExecutionProvider"));
  op->index = event.node_index.value_or(-1);
  op->is_collective = is_collective;
  EstimateCost(ProducerOf(event), event.input_values, *op);
  if (event.flops >= 0) op->flops = *event.flops;
  if (event.bytes >= 0) op->bytes = *event.bytes;
  if (op->flops > 0 && op->bytes == 0) op->bytes = BytesRead(*op);
  return op;
}

}  // namespace

std::string_view ProducerOf(const TraceEvent& event) {
  if (event.has_external_id || event.category == "python_function") return kPyTorch;
  if (event.tid.ends_with("(C++)") || event.tid.ends_with("(Python)")) return kPaddle;
  if (event.category == "Session" && (event.name == "model_run" || event.name == "session_initialization"))
    return kOnnxRuntime;
  if (event.op_type.empty()) return "";
  return event.category == "Node" ? kOnnxRuntime : event.category == "Op" ? kTensorFlow : "";
}

Slice SliceOf(TraceEvent& event, int64_t end_ns) {
  Slice slice{.kind = KindOfEvent(event),
              .start_ns = *event.start_ns,
              .end_ns = end_ns,
              .context = ContextOf(event),
              .sequence = event.sequence.value_or(-1)};
  // A range may turn out to be a collective op.
  if (slice.kind == proto::EventName::OP || (slice.kind == proto::EventName::RANGE && event.category != "Node"))
    slice.op = DescribeEvent(event);
  slice.name = slice.kind == proto::EventName::STEP ? profiler::kStepName : std::move(event.name);
  return slice;
}

std::string NodeOfEvent(std::string_view name) {
  constexpr std::string_view kSuffix = "_kernel_time";
  return name.ends_with(kSuffix) ? std::string(name.substr(0, name.size() - kSuffix.size())) : "";
}

}  // namespace scull::core
