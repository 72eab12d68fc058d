#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "platform/profiler/names.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"
#include "report/import/foreign.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

using namespace profiler;

// A record has 61 bits for its time, and a trace that spans years is nonsense anyway.
constexpr int64_t kLongestNs = int64_t{1} << 58;

struct ByDescription {
  bool operator()(const OpDescription* a, const OpDescription* b) const { return *a < *b; }
};

uint32_t AddValue(const TraceTensor& tensor, proto::Plan& plan) {
  proto::Plan::Value& value = *plan.add_values();
  value.set_dtype(Printable(tensor.dtype));
  value.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
  return plan.values_size() - 1;
}

void AddNode(const OpDescription& op, proto::Plan& plan) {
  proto::Plan::Node& node = *plan.add_nodes();
  node.set_name(op.type);
  node.set_type(op.type);
  node.set_method(Printable(op.ran_on));
  node.set_flops(op.flops);
  node.set_bytes(op.bytes);
  if (op.is_collective) node.set_role(proto::Plan::Node::COMMUNICATION);
  proto::Plan::Origin& origin = *node.add_origins();
  origin.set_block(kForeignBlock);
  origin.set_op_index(static_cast<int32_t>(std::clamp<int64_t>(op.index, -1, INT32_MAX)));
  origin.set_type(op.type);
  origin.set_name_scope(op.scope);
  origin.set_source_line(op.caller);
  for (const TraceTensor& input : op.inputs) {
    if (!input.shape.empty()) node.add_inputs(AddValue(input, plan));
  }
  for (const TraceTensor& output : op.outputs) node.add_outputs(AddValue(output, plan));
  if (op.instance.empty()) return;
  // Reports know an op by the first value that it writes, so that gets the node's name.
  if (op.outputs.empty()) node.add_outputs(AddValue({}, plan));
  proto::Plan::Value& written = *plan.mutable_values(static_cast<int>(node.outputs(0)));
  written.set_name(op.instance);
  written.set_dynamic(op.outputs.empty());
}

class Encoder {
 public:
  explicit Encoder(const Trace& trace) : trace_(trace) {
    for (const Track& track : trace.tracks) {
      for (const Slice& slice : track.slices) {
        origin_ns_ = std::min(origin_ns_, slice.start_ns);
        if (slice.op != nullptr) node_ids_.try_emplace(slice.op.get());
      }
    }
    for (const TraceActivity& activity : trace.activities) origin_ns_ = std::min(origin_ns_, activity.start_ns);
  }

  std::string Run() {
    AddPlans();
    std::string events;
    for (const Track& track : trace_.tracks)
      events += ChunkOf(proto::CHUNK_EVENTS, EventsOf(track).SerializeAsString());
    proto::DeviceActivities device;
    for (const TraceActivity& given : trace_.activities) {
      proto::DeviceActivities::Activity& activity = *device.add_activities() = given.activity;
      activity.set_start_ns(Since(given.start_ns));
      activity.set_end_ns(Since(given.end_ns));
      totals_.set_time_ns(std::max(totals_.time_ns(), activity.end_ns()));
    }
    definitions_.mutable_recording()->set_state(trace_.activities.empty() ? "CPU" : "All");
    totals_.set_stopped(trace_.complete);
    totals_.set_sorted_key("total");
    for (const std::string& notice : trace_.notices) totals_.add_notices(notice);
    return FileHeader() + ChunkOf(proto::CHUNK_DEFINITIONS, definitions_.SerializeAsString()) + events +
           ChunkOf(proto::CHUNK_DEVICE_ACTIVITY, device.SerializeAsString()) +
           ChunkOf(proto::CHUNK_TOTALS, totals_.SerializeAsString());
  }

 private:
  uint64_t Since(int64_t ns) const { return std::clamp<int64_t>(ns - origin_ns_, 0, kLongestNs); }

  void AddPlans() {
    uint32_t id = 1;
    const auto add_plan = [&] {
      proto::Plan* plan = definitions_.add_plans();
      plan->set_first_node_id(id);
      plan->set_program(std::string(trace_.producer));
      plan->set_block(kForeignBlock);
      return plan;
    };
    proto::Plan* plan = add_plan();
    const std::vector<int64_t>* feed = nullptr;
    for (auto& [op, node_id] : node_ids_) {
      if (feed == nullptr || *feed != op->feed) {
        if (feed != nullptr) plan = add_plan();
        if (!op->feed.empty()) plan->add_feeds(AddValue({"", op->feed}, *plan));
        feed = &op->feed;
      }
      AddNode(*op, *plan);
      node_id = id++;
    }
  }

  uint32_t IdOf(const Slice& slice) {
    const auto [entry, is_new] = names_.try_emplace({slice.name, slice.kind}, names_.size() + 1);
    if (is_new) {
      proto::EventName& name = *definitions_.add_names();
      name.set_id(entry->second);
      name.set_text(slice.name);
      name.set_kind(slice.kind);
    }
    return entry->second;
  }

  // Slices keep their lengths: one that starts before its elder sibling has ended is moved, within its parent.
  proto::Events EventsOf(const Track& track) {
    proto::Events events;
    events.set_thread(definitions_.threads_size());
    proto::Definitions::Thread& thread = *definitions_.add_threads();
    thread.set_id(events.thread());
    thread.set_name(track.name);
    thread.set_system_id(track.thread);

    const std::vector<Slice>& slices = track.slices;
    std::vector<int64_t> order(slices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](int64_t i) { return std::tuple(slices[i].parent, slices[i].start_ns, slices[i].end_ns); });
    struct Open {
      int64_t slice;
      uint64_t end_ns;
      std::vector<int64_t>::const_iterator next_child;
    };
    const auto first_child = [&](int64_t parent) {
      return std::ranges::lower_bound(order, parent, {}, [&](int64_t i) { return slices[i].parent; });
    };
    uint64_t now = 0;
    int64_t last_node = 0;
    const auto put = [&](uint64_t value) {
      std::array<uint8_t, 10> bytes{};
      events.mutable_records()->append(
          bytes.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
    };
    const auto record = [&](uint64_t time, RecordTag tag) { put((time - std::exchange(now, time)) << kTagBits | tag); };
    for (std::vector<Open> open = {{-1, kLongestNs, first_child(-1)}};;) {
      if (Open& top = open.back(); top.next_child != order.end() && slices[*top.next_child].parent == top.slice) {
        const int64_t index = *top.next_child++;
        const Slice& slice = slices[index];
        record(std::clamp(Since(slice.start_ns), now, top.end_ns),
               slice.op != nullptr ? kBeginWithDetailTag : kBeginTag);
        put(IdOf(slice));
        if (slice.op != nullptr) {
          const int64_t node = node_ids_.at(slice.op.get());
          const int64_t change = node - std::exchange(last_node, node);
          put(change < 0 ? -2 * change - 1 : 2 * change);
        }
        if (slice.launch != 0) {
          record(now, kLaunchTag);
          put(slice.launch);
        }
        const uint64_t length = Since(std::max(slice.end_ns, slice.start_ns)) - Since(slice.start_ns);
        open.push_back({index, std::min(now + length, top.end_ns), first_child(index)});
        totals_.set_recorded(totals_.recorded() + 1);
        totals_.set_time_ns(std::max(totals_.time_ns(), open.back().end_ns));
        continue;
      }
      const Open closed = open.back();
      open.pop_back();
      // What is unfinished lasts to the end of the trace, so nothing follows it.
      if (open.empty() || !slices[closed.slice].finished) return events;
      const bool is_step = slices[closed.slice].kind == proto::EventName::STEP;
      record(closed.end_ns, is_step ? kEndWithOutcomeTag : kEndTag);
      if (is_step) put(static_cast<uint64_t>(slices[closed.slice].is_cold ? StepKind::kCold : StepKind::kSteady));
    }
  }

  const Trace& trace_;
  int64_t origin_ns_ = kLatestTraceNs;
  std::map<std::pair<std::string, proto::EventName::Kind>, uint32_t> names_;
  std::map<const OpDescription*, uint32_t, ByDescription> node_ids_;
  proto::Definitions definitions_;
  proto::Totals totals_;
};

}  // namespace

std::string EncodeAsTimeline(const Trace& trace) { return Encoder(trace).Run(); }

}  // namespace scull::core
