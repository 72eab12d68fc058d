// Reads the events of a Chrome trace one by one. Real files are often cut short, and some hold events that are not
// valid JSON, so no parser is given the whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "platform/function_ref.h"
#include "report/import/op_description.h"

namespace scull::core {

// The fields that scull uses. Ids may be numbers or strings, and are kept as they are spelled.
struct TraceEvent {
  std::string phase;
  std::string name;
  std::string category;
  std::string pid;
  std::string tid;
  std::optional<int64_t> start_ns;
  std::optional<int64_t> length_ns;

  // From its arguments.
  std::string label;                      // What metadata calls a process or thread, and TensorFlow a node.
  std::optional<int64_t> exact_start_ns;  // Paddle's, from the first event on.
  std::optional<int64_t> correlation;
  std::optional<int64_t> device;
  std::optional<int64_t> stream;
  std::optional<int64_t> bytes;
  std::optional<int64_t> flops;

  // From an op's arguments.
  std::string op_type;
  std::string provider;
  std::string launcher;  // Of one of ONNX Runtime's kernels: the name of its op's event.
  std::optional<int64_t> node_index;
  std::vector<TraceTensor> inputs;
  std::vector<TraceTensor> outputs;
  std::vector<std::string> input_values;
  std::optional<int64_t> sequence;  // PyTorch gives a forward op and its backward one the same.
  bool is_backward = false;
  bool has_external_id = false;
};

struct TraceScan {
  bool is_trace = false;
  bool complete = false;
  uint64_t unreadable = 0;
};

// `json` gains the padding that the parser needs.
TraceScan ForEachTraceEvent(std::string& json, FunctionRef<void(TraceEvent&)> visit);

}  // namespace scull::core
