// Completes each op's description with what only the events around it tell.
#include <algorithm>
#include <map>
#include <set>

#include "report/import/foreign.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

// Each op holds a copy of these texts, so a file of long names must not make them long.
constexpr size_t kLongestScope = 512;
constexpr size_t kLongestCaller = 256;

bool IsOp(const Slice& slice) { return slice.kind == proto::EventName::OP; }

OpDescription& DescriptionOf(Slice& slice) {
  if (slice.op == nullptr) slice.op = std::make_shared<OpDescription>(OpDescription{.type = slice.name});
  return *slice.op;
}

// Gives ops the layers and the user's function that were open as they began.
class Scopes {
 public:
  void Add(std::vector<Slice*>& thread) {
    std::ranges::stable_sort(thread, {}, [](const Slice* slice) { return std::pair(slice->start_ns, -slice->end_ns); });
    std::vector<Open> open = {{INT64_MAX}};
    for (Slice* slice : thread) {
      while (open.size() > 1 && open.back().end_ns <= slice->start_ns) open.pop_back();
      if (slice->context != Slice::Context::kNone) open.push_back(Within(open.back(), *slice));
      if (!IsOp(*slice)) continue;
      const Open& around = open.back();
      if (!around.scope.empty()) DescriptionOf(*slice).scope = around.scope;
      if (!around.caller.empty()) DescriptionOf(*slice).caller = around.caller;
      if (slice->sequence >= 0 && slice->context == Slice::Context::kNone) forward_[slice->sequence] = around;
    }
  }

 private:
  struct Open {
    int64_t end_ns = 0;
    std::string scope;
    std::string caller;
  };

  Open Within(Open open, const Slice& slice) const {
    if (slice.context == Slice::Context::kBackward) {
      if (const auto forward = forward_.find(slice.sequence); forward != forward_.end()) open = forward->second;
    } else if (slice.context == Slice::Context::kFunction) {
      open.caller = slice.name.substr(0, kLongestCaller);
    } else if (open.scope.size() + slice.name.size() < kLongestScope) {
      const size_t colon = slice.name.find(": ");  // "nn.Module: Conv2d_0".
      open.scope +=
          (open.scope.empty() ? "/" : "") + slice.name.substr(colon == std::string::npos ? 0 : colon + 2) + "/";
    }
    open.end_ns = slice.end_ns;
    return open;
  }

  std::map<int64_t, Open> forward_;  // By sequence number.
};

void NameScopes(Trace& trace) {
  std::map<uint64_t, std::vector<Slice*>> threads;
  std::set<uint64_t> with_layers;
  for (Track& track : trace.tracks) {
    for (Slice& slice : track.slices) {
      if (IsOp(slice) || slice.context != Slice::Context::kNone) threads[track.thread].push_back(&slice);
      if (slice.context == Slice::Context::kLayer) with_layers.insert(track.thread);
    }
  }
  // The backward pass may have a thread of its own, and takes its scopes from the forward one.
  std::map<uint64_t, Scopes> by_process;
  for (const bool has_layers : {true, false}) {
    for (auto& [id, slices] : threads) {
      if (with_layers.contains(id) == has_layers) by_process[ProcessOfForeignThread(id)].Add(slices);
    }
  }
}

// aten::convolution has the arguments that tell the cost, but only calls the op that does the work, or one for each
// group.
void HandCostsDown(std::vector<Slice>& slices) {
  const auto convolves = [](const Slice& slice) {
    return IsOp(slice) && slice.name.find("conv") != std::string::npos &&
           slice.name.find("convert") == std::string::npos;
  };
  std::map<int64_t, std::vector<Slice*>> workers;  // By their parent.
  for (Slice& slice : slices) {
    if (slice.parent >= 0 && convolves(slice) && convolves(slices[slice.parent]))
      workers[slice.parent].push_back(&slice);
  }
  for (const auto& [parent, children] : workers) {
    OpDescription* outer = slices[parent].op.get();
    if (outer == nullptr || outer->flops == 0) continue;
    for (Slice* child : children) {
      DescriptionOf(*child).flops = outer->flops / std::ssize(children);
      child->op->bytes = outer->bytes / std::ssize(children);
    }
    outer->flops = outer->bytes = 0;
  }
}

// A run's first node reads its input. So runs are told apart by their size, as scull's own are.
void NoteFeeds(std::vector<Slice>& slices) {
  const Slice* step = nullptr;
  const std::vector<int64_t>* feed = nullptr;
  for (Slice& slice : slices) {
    if (slice.kind == proto::EventName::STEP) std::tie(step, feed) = std::pair(&slice, nullptr);
    if (step == nullptr || slice.op == nullptr || slice.start_ns > step->end_ns) continue;
    if (feed == nullptr && !slice.op->inputs.empty()) feed = &slice.op->inputs[0].shape;
    if (feed != nullptr) slice.op->feed = *feed;
  }
}

void NoteDevices(std::vector<Slice>& slices, const std::set<uint32_t>& launches) {
  std::vector<bool> launched(slices.size());
  // Backwards, so that children come first.
  for (int64_t index = std::ssize(slices) - 1; index >= 0; --index) {
    Slice& slice = slices[index];
    const bool is_on_gpu = launched[index] || (slice.launch != 0 && launches.contains(slice.launch));
    if (is_on_gpu && !IsOp(slice) && slice.parent >= 0) launched[slice.parent] = true;
    if (slice.op != nullptr && slice.op->ran_on.empty()) slice.op->ran_on = is_on_gpu ? "GPU" : "CPU";
  }
}

}  // namespace

void DescribeOps(Trace& trace) {
  for (Track& track : trace.tracks) {
    for (Slice& slice : track.slices) {
      if (IsDataLoader(slice.name) || IsInputOp(trace.producer, slice.name)) slice.kind = proto::EventName::RANGE;
      // PyTorch's back ends mark their work as a user would.
      const bool is_back_ends = slice.name.find(':') != std::string::npos && slice.kind == proto::EventName::RANGE;
      if ((IsOp(slice) || is_back_ends) && IsCollective(slice.name)) DescriptionOf(slice).is_collective = true;
      if (slice.op != nullptr && slice.op->is_collective) {
        slice.kind = proto::EventName::OP;
        slice.op->bytes = std::max(slice.op->bytes, BytesRead(*slice.op));
      }
      if (!IsOp(slice)) slice.op = nullptr;
    }
  }
  NameScopes(trace);
  std::set<uint32_t> launches;
  for (const TraceActivity& activity : trace.activities) launches.insert(activity.activity.launch());
  for (Track& track : trace.tracks) {
    if (trace.producer == kPyTorch) HandCostsDown(track.slices);
    if (trace.producer == kOnnxRuntime) NoteFeeds(track.slices);
    NoteDevices(track.slices, launches);
  }
}

}  // namespace scull::core
