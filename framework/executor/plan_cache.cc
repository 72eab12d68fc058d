#include "framework/executor/plan_cache.h"

#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

// Allowances for a call: with its values, buffers and provenance, and with its shapes, offsets and edges.
constexpr size_t kTemplateBytesForACall = 1536;
constexpr size_t kPlanBytesForACall = 384;

size_t BytesOf(const Plan& plan) {
  return sizeof(plan) + plan.inferred.types.size() * sizeof(TensorType) + plan.call_ns.size() * kPlanBytesForACall;
}

// Whether the state still has the types that it was compiled for.
bool FitsState(const PlanTemplate& common) {
  return std::ranges::all_of(common.states, [&](const StateUse& state) {
    return state.initial < 0 || state.variable->type() == common.values[state.initial].sample;
  });
}

bool FitsFeeds(const Plan& plan, std::span<const TensorView> feeds) {
  return std::ranges::equal(feeds, plan.feed_types, [](const TensorView& feed, const TensorType& known) {
    return feed.type.form == Form::kArray ? known.form == Form::kArray : feed.type == known;
  });
}

// A sub-block runs on the host, and has a cache of its own.
class BlockPlans final : public PlanSource {
 public:
  BlockPlans(const PlanCache::Setting& setting, std::shared_ptr<const Program> program, const BlockUse& use)
      : cache_(setting), request_{.program = std::move(program), .block = use.block} {
    for (const int position : use.fed) request_.feeds.push_back(use.shared[position].name);
    for (const int position : use.fetched) request_.fetches.push_back(use.shared[position].name);
  }

  std::shared_ptr<const Plan> PlanFor(std::span<const TensorView> feeds) override {
    std::shared_ptr<const Plan> plan = cache_.Find(request_, feeds);
    if (!plan) plan = cache_.LowerKnown(request_, feeds);
    return plan ? plan : cache_.CompileNew(request_, feeds);
  }
  PlanNotes Notes(std::span<const TensorView> feeds, bool compares_passes) const override {
    return cache_.Notes(request_, feeds, compares_passes);
  }

 private:
  PlanCache cache_;
  Request request_;
};

}  // namespace

size_t PlanCache::Entry::bytes() const { return common->calls.size() * kTemplateBytesForACall + plan_bytes; }

std::shared_ptr<const Plan> PlanCache::Find(const Request& request, std::span<const TensorView> feeds) {
  const std::lock_guard lock(mutex_);
  if (const uint64_t epoch = setting_.scope.type_epoch(); std::exchange(checked_epoch_, epoch) != epoch)
    entries_.remove_if([](const Entry& entry) { return !FitsState(*entry.common); });
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->request != request) continue;
    const auto plan = std::ranges::find_if(entry->plans, [&](const auto& known) { return FitsFeeds(*known, feeds); });
    if (plan == entry->plans.end()) continue;
    entry->plans.splice(entry->plans.begin(), entry->plans, plan);
    entries_.splice(entries_.begin(), entries_, entry);
    return *plan;
  }
  return nullptr;
}

std::shared_ptr<const Plan> PlanCache::LowerKnown(const Request& request, std::span<const TensorView> feeds) {
  std::vector<std::shared_ptr<const PlanTemplate>> known;
  {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.request == request) known.push_back(entry.common);
    }
  }
  for (std::shared_ptr<const PlanTemplate>& common : known) {
    static const profiler::NameId kBind = profiler::Intern(profiler::kBindName, profiler::EventKind::kDetail);
    const profiler::Event event(kBind);
    try {
      return Add(request, Lower(std::move(common), feeds, setting_.options));
    } catch (const Error&) {
      // Either a pass assumed something that these shapes break, or the feeds are wrong. Compiling afresh settles
      // which, and words the error in terms of the ops as they were written.
    }
  }
  return nullptr;
}

std::shared_ptr<const Plan> PlanCache::CompileNew(const Request& request, std::span<const TensorView> feeds) {
  static const profiler::NameId kCompile = profiler::Intern(profiler::kCompileName, profiler::EventKind::kDetail);
  const profiler::Event event(kCompile);
  std::unique_ptr<PlanTemplate> common = Compile(request, feeds, setting_.registry, setting_.scope, setting_.options);
  setting_.weights.Link(*common);
  Setting within = setting_;
  if (std::exchange(within.options.has_device, false)) within.options.precision = Precision::kFloat32;
  within.options.replica = nullptr;
  for (BlockUse& use : common->blocks) use.plans = std::make_unique<BlockPlans>(within, request.program, use);
  return Add(request, Lower(std::move(common), feeds, setting_.options));
}

std::shared_ptr<const Plan> PlanCache::Add(const Request& request, std::shared_ptr<const Plan> plan) {
  const PlanCacheLimits& limits = setting_.limits;
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(entries_, plan->common, &Entry::common); known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
  } else {
    entries_.push_front({request, plan->common});
  }
  Entry& entry = entries_.front();
  for (; entry.plans.size() >= limits.plans && entry.plan_bytes > limits.plan_bytes; entry.plans.pop_back())
    entry.plan_bytes -= BytesOf(*entry.plans.back());
  entry.plan_bytes += BytesOf(*plan);
  entry.plans.push_front(plan);

  size_t total = 0;
  for (const Entry& each : entries_) total += each.bytes();
  for (; entries_.size() > limits.templates && total > limits.template_bytes; entries_.pop_back())
    total -= entries_.back().bytes();
  return plan;
}

PlanNotes PlanCache::Notes(const Request& request, std::span<const TensorView> feeds, bool compares_passes) const {
  PlanNotes notes{setting_.scope.serial(), bytes()};
  CompileOptions options = setting_.options;
  // A device has no use for remove_copies, and replay_steps changes no instruction.
  options.passes = {.remove_copies = !options.has_device, .replay_steps = options.passes.replay_steps};
  options.replica = nullptr;
  if (!compares_passes || options.passes.ToString() == setting_.options.passes.ToString()) return notes;
  try {
    // The plan that runs has already added every variable, so this only reads the scope.
    notes.with_all_passes = Lower(Compile(request, feeds, setting_.registry, setting_.scope, options), feeds, options);
  } catch (const Error&) {
    // Then turning them on is no advice to give.
  }
  return notes;
}

size_t PlanCache::bytes() const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Entry& entry : entries_) total += entry.bytes();
  return total;
}

}  // namespace scull::core
