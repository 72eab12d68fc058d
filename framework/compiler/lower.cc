#include <numeric>

#include "framework/compiler/compile.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/specialize/specialize.h"
#include "platform/device.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace {

constexpr double kLongestTunedNs = 10e6;

void RequireAsCompiled(const Value& value, const TensorType& type) {
  const TensorType& sample = value.sample;
  Require(type.form == sample.form &&
              (value.is_dynamic || (type.dtype == sample.dtype && type.shape.rank() == sample.shape.rank())),
          "the program was compiled for other ranks or types");
}

void InferSizes(Plan& plan, std::span<const TensorView> feeds) {
  const PlanTemplate& common = *plan.common;
  for (const TensorView& feed : feeds) {
    feed.type.RequireValid();
    // Any array fits a plan that was made for one.
    plan.feed_types.push_back(feed.type.form == Form::kArray ? TensorType{.form = Form::kArray} : feed.type);
  }
  for (const Value& value : std::span(common.values).first(feeds.size()))
    RequireAsCompiled(value, plan.feed_types[value.position]);
  plan.inferred = InferTypes(common, feeds);
  const std::vector<TensorType>& types = plan.inferred.types;
  for (size_t id = 0; id < types.size(); ++id) RequireAsCompiled(common.values[id], types[id]);

  for (const StateUse& state : common.states) {
    size_t& largest = plan.state_bytes.emplace_back(0);
    if (state.buffer < 0) continue;
    for (const ValueId value : common.buffers[state.buffer].values) largest = std::max(largest, types[value].bytes());
  }
  for (int call = 0; call < std::ssize(common.calls); ++call)
    plan.call_ns.push_back(EstimateNs(common.calls[call].is_invariant ? Cost() : plan.CostOf(call)));
}

void ListInstructions(Plan& plan) {
  const std::vector<Call>& calls = plan.common->calls;
  std::vector<int> group_of(calls.size(), -1);
  for (int group = 0; group < std::ssize(plan.groups); ++group) {
    for (const int call : plan.groups[group].calls) group_of[call] = group;
  }
  plan.instruction_of.resize(calls.size());
  for (int call = 0, copies = 0; call < std::ssize(calls); ++call) {
    if (group_of[call] >= 0 && plan.groups[group_of[call]].calls.back() != call) continue;
    const auto index = static_cast<int>(plan.instructions.size());
    const bool is_copy = calls[call].prepares_next;
    Instruction& instruction = plan.instructions.emplace_back(Instruction{call, group_of[call], is_copy ? 0 : copies});
    instruction.name =
        profiler::Intern(plan.NameOf(index), is_copy ? profiler::EventKind::kRange : profiler::EventKind::kOp);
    instruction.is_invariant = calls[call].is_invariant;
    if (instruction.group < 0 && !calls[call].is_dynamic) instruction.run = calls[call].EntryOf(*calls[call].kernel);
    for (const int member : plan.CallsOf(index)) {
      plan.instruction_of[member] = index;
      instruction.needs_preparing |= instruction.copies > 0 || calls[member].kernel->pack != nullptr;
    }
    copies = is_copy ? copies + 1 : 0;
  }
}

// A reuse often follows an edge that is there already, and each edge costs a run an atomic step.
void SortAndMerge(std::vector<Edge>& edges) {
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::tuple(edge.to, edge.from, edge.kind); });
  const auto same_ends = [](const Edge& a, const Edge& b) { return a.to == b.to && a.from == b.from; };
  edges.erase(std::unique(edges.begin(), edges.end(), same_ends), edges.end());
}

// No update starts before all the instructions ahead of the first have ended, so a step that fails changes nothing.
void HoldUpdatesBack(Plan& plan) {
  const auto count = static_cast<int>(plan.instructions.size());
  const auto updates = [&](int index) { return plan.LastCallOf(index).def->role == Role::kUpdate; };
  int gate = 0;
  while (gate < count && !updates(gate)) ++gate;
  if (gate == count) return;
  std::vector<bool> leads_to_gate(count);
  for (const Edge& edge : plan.edges) {
    if (edge.to <= gate) leads_to_gate[edge.from] = true;
  }
  for (int index = 0; index < count; ++index) {
    if (index < gate && !leads_to_gate[index]) plan.edges.push_back({index, gate, Edge::kHoldBack});
    if (index > gate && updates(index)) plan.edges.push_back({gate, index, Edge::kHoldBack});
  }
}

void ListEdges(Plan& plan) {
  plan.edges.reserve(plan.common->edges.size());
  for (const Edge& edge : plan.common->edges) {
    const Edge moved{plan.instruction_of[edge.from], plan.instruction_of[edge.to], edge.kind};
    if (moved.from != moved.to) plan.edges.push_back(moved);
  }
  if (plan.common->writes_state) HoldUpdatesBack(plan);
  if (plan.common->writes_state || !plan.groups.empty()) SortAndMerge(plan.edges);
}

void ChooseRegions(Plan& plan) {
  const PlanTemplate& common = *plan.common;
  plan.locations.resize(common.buffers.size());
  if (!plan.plans_memory || common.is_dynamic) plan.pooled.resize(plan.instructions.size());
  for (int index = 0; index < std::ssize(common.buffers); ++index) {
    const Buffer& buffer = common.buffers[index];
    Location& location = plan.locations[index];
    location.base = index;
    if (buffer.kind != ValueKind::kTemporary) continue;
    if (!plan.plans_memory || common.ValueIn(index).is_dynamic) {
      location.region = Location::kPool;  // No group has such a buffer, so each of its users is an instruction.
      for (const int user : buffer.users) plan.pooled[plan.instruction_of[user]].push_back(index);
    } else if (common.ValueIn(index).on_device) {
      location.region = Location::kDeviceArena;
    } else if (buffer.is_kept) {
      location.region = Location::kConstants;
    }
  }
  for (const FusionGroup& group : plan.groups) {
    for (size_t stage = 0; stage + 1 < group.stages.size(); ++stage)
      plan.locations[group.stages[stage].buffer].is_hidden = true;
  }
}

bool RunsInParallel(const Plan& plan, const CompileOptions& options, std::span<const double> instruction_ns) {
  // A pool's memory is reused in the order of one stream.
  if (options.has_device) return plan.plans_memory && options.scheduling != Scheduling::kInOrder;
  if (options.scheduling != Scheduling::kByCost) return options.scheduling == Scheduling::kParallel;
  return IsWorthRunningInParallel(instruction_ns, plan.edges, options.threads);
}

}  // namespace

std::shared_ptr<const Plan> Lower(std::shared_ptr<const PlanTemplate> common, std::span<const TensorView> feeds,
                                  const CompileOptions& options) {
  static std::atomic<uint64_t> last_serial = 0;
  const PassSet& passes = options.passes;
  auto made = std::make_shared<Plan>();
  Plan& plan = *made;
  plan.common = std::move(common);
  plan.serial = ++last_serial;
  plan.threads = options.threads;
  plan.plans_memory = passes.plan_memory;
  plan.may_replay = passes.plan_memory && passes.replay_steps;
  plan.passes = passes.ToString();
  InferSizes(plan, feeds);
  const double total_ns = std::accumulate(plan.call_ns.begin(), plan.call_ns.end(), 0.0);
  plan.tunes_threads = options.threads > 1 && !options.has_device && options.scheduling == Scheduling::kByCost &&
                       !plan.common->is_dynamic && total_ns > 2 * kSmallestSharedNs && total_ns < kLongestTunedNs;
  plan.stages.EndLap("infer_shapes");

  if (passes.plan_memory && passes.fuse_chains)
    plan.stages.Run("fuse_chains", [&] { options.has_device ? JoinElementwise(plan) : FuseTiles(plan); });
  if (passes.plan_memory && passes.fuse_updates && (options.threads > 1 || options.has_device))
    plan.stages.Run("fuse_updates", [&] { FuseUpdates(plan); });
  ListInstructions(plan);
  ListEdges(plan);
  std::vector<double> instruction_ns(plan.instructions.size());
  for (size_t call = 0; call < plan.call_ns.size(); ++call)
    instruction_ns[plan.instruction_of[call]] += plan.call_ns[call];
  const bool is_parallel = RunsInParallel(plan, options, instruction_ns);
  plan.stages.EndLap("schedule");

  ChooseRegions(plan);
  if (passes.plan_memory) {
    if (passes.remove_copies) plan.stages.Run("remove_copies", [&] { AliasBuffers(plan, is_parallel); });
    plan.stages.Run("plan_memory", [&] { PlanMemory(plan, is_parallel ? instruction_ns : std::span<double>()); });
    if (is_parallel) SortAndMerge(plan.edges);
  }
  if (options.has_device) {
    plan.streams = PlanStreams(plan, is_parallel ? Device::kStreams : 1);
  } else if (is_parallel) {
    plan.schedule = MakeSchedule(instruction_ns, plan.edges);
  }
  return made;
}

}  // namespace scull::core
