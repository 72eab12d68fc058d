#include <algorithm>
#include <array>
#include <unordered_map>

#include "framework/compiler/compile.h"

namespace scull::core {
namespace {

class DependencyScan {
 public:
  explicit DependencyScan(PlanTemplate& common)
      : common_(common), producers_(common.Producers()), last_edge_to_(common.calls.size(), -1) {
    common_.buffer_of.assign(common.values.size(), -1);
    common_.buffers.reserve(common.values.size());
    accesses_.reserve(common.values.size());
    for (size_t value = 0; value < common.values.size(); ++value) {
      const Variable* variable = common.values[value].variable;
      if (variable == nullptr || producers_[value] < 0) continue;
      last_write_[variable] = std::max(last_write_[variable], producers_[value]);
    }
  }

  void Run() {
    for (int index = 0; index < std::ssize(common_.calls); ++index) {
      const Call& call = common_.calls[index];
      call.ForEachRead([&](ValueId value) { Read(value, index); });
      for (const ValueId value : call.inputs.all()) {  // Even its shape must be waited for.
        if (common_.values[value].is_dynamic) AddEdge(producers_[value], index, Edge::kReadAfterWrite);
      }
      const ValueId view = SharesItsInput(call, index) ? call.outputs[0][0] : -1;
      if (view >= 0) Assign(view, BufferOf(call.inputs[0][0]));
      for (const ValueId value : call.outputs.all()) {
        if (value != view) Write(value, index);
      }
    }
  }

 private:
  using List = std::pmr::vector<int>;
  struct Accesses {
    int writer = -1;
    List readers;  // Since that write.
  };

  // In Paddle a view is a copy, so it must not see a later write to the state that it was taken from.
  bool SharesItsInput(const Call& call, int index) const {
    if (!call.def->is_view || common_.values[call.outputs[0][0]].kind != ValueKind::kTemporary) return false;
    const auto last_write = last_write_.find(common_.values[call.inputs[0][0]].variable);
    return last_write == last_write_.end() || last_write->second < index;
  }

  int BufferOf(ValueId value) {
    if (common_.buffer_of[value] >= 0) return common_.buffer_of[value];
    int buffer = static_cast<int>(common_.buffers.size());
    if (const Variable* variable = common_.values[value].variable) {
      buffer = buffer_of_state_[common_.values[value].on_device].try_emplace(variable, buffer).first->second;
    }
    if (buffer == std::ssize(common_.buffers)) {
      common_.buffers.push_back({common_.values[value].kind, List(&common_.list_memory), List(&common_.list_memory)});
      accesses_.push_back({.readers = List(&memory_)});
    }
    Assign(value, buffer);
    return buffer;
  }

  void Assign(ValueId value, int buffer) {
    common_.buffer_of[value] = buffer;
    common_.buffers[buffer].values.push_back(value);
  }

  Accesses& Use(ValueId value, int index) {
    const int buffer = BufferOf(value);
    List& users = common_.buffers[buffer].users;
    if (users.empty() || users.back() != index) users.push_back(index);
    return accesses_[buffer];
  }

  void Read(ValueId value, int index) {
    Use(value, index).readers.push_back(index);
    AddEdge(producers_[value], index, Edge::kReadAfterWrite);
  }

  void Write(ValueId value, int index) {
    Accesses& accesses = Use(value, index);
    for (const int reader : accesses.readers) AddEdge(reader, index, Edge::kWriteAfterRead);
    // With a reader in between, the two writes are in order already.
    if (accesses.readers.empty()) AddEdge(accesses.writer, index, Edge::kWriteAfterWrite);
    accesses.writer = index;
    accesses.readers.clear();
  }

  void AddEdge(int from, int to, Edge::Kind kind) {
    if (from < 0 || from == to || last_edge_to_[from] == to) return;
    last_edge_to_[from] = to;
    common_.edges.push_back({from, to, kind});
  }

  PlanTemplate& common_;
  const std::vector<int> producers_;
  std::vector<int> last_edge_to_;
  std::unordered_map<const Variable*, int> last_write_;
  std::array<std::unordered_map<const Variable*, int>, 2> buffer_of_state_;  // On the host, and on the device.
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Accesses> accesses_;  // By buffer.
};

}  // namespace

void FindDependencies(PlanTemplate& common) {
  DependencyScan(common).Run();
  for (int index = 0; index < std::ssize(common.buffers); ++index) {
    const Value& value = common.ValueIn(index);
    if (value.kind == ValueKind::kFeed) common.feed_buffers.push_back(index);
    if (value.kind != ValueKind::kResult) continue;
    common.results.resize(std::max<size_t>(common.results.size(), value.position + 1));
    common.results[value.position] = common.buffers[index].values[0];
  }
}

}  // namespace scull::core
