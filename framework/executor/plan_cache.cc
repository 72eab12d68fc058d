#include "framework/executor/plan_cache.h"

#include <algorithm>

#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

std::shared_ptr<const Binding> PlanCache::FindBinding(const Request& request, std::span<const TensorView> feeds,
                                                      const Scope& scope) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(checked_epoch_, scope.type_epoch()) != scope.type_epoch()) {
    entries_.remove_if([](const Entry& entry) { return !entry.compiled->FitsState(); });
  }
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->compiled->request != request) continue;
    const auto binding = std::ranges::find_if(entry->bindings, [&](const auto& known) { return known->Fits(feeds); });
    if (binding == entry->bindings.end()) continue;
    entry->bindings.splice(entry->bindings.begin(), entry->bindings, binding);
    entries_.splice(entries_.begin(), entries_, entry);
    return *binding;
  }
  return nullptr;
}

std::shared_ptr<const Binding> PlanCache::BindKnownGraph(const Request& request, std::span<const TensorView> feeds,
                                                         const BindOptions& options) {
  std::vector<std::shared_ptr<const CompiledGraph>> graphs;
  {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.compiled->request == request) graphs.push_back(entry.compiled);
    }
  }
  for (std::shared_ptr<const CompiledGraph>& compiled : graphs) {
    static const profiler::NameId kBind = profiler::Intern(profiler::kBindName, profiler::EventKind::kDetail);
    const profiler::Event event(kBind);
    try {
      auto binding = std::make_shared<const Binding>(std::move(compiled), feeds, options);
      Add(binding);
      return binding;
    } catch (const Error&) {
      // Either a pass assumed something that these shapes break, or the feeds are wrong. Compiling afresh settles
      // which, and words the error in terms of the ops as they were written.
    }
  }
  return nullptr;
}

std::shared_ptr<const Binding> PlanCache::BindNewGraph(FunctionRef<std::unique_ptr<CompiledGraph>()> compile,
                                                       std::span<const TensorView> feeds, const BindOptions& options) {
  static const profiler::NameId kCompile = profiler::Intern(profiler::kCompileName, profiler::EventKind::kDetail);
  const profiler::Event event(kCompile);
  auto binding = std::make_shared<const Binding>(compile(), feeds, options);
  Add(binding);
  return binding;
}

void PlanCache::Add(std::shared_ptr<const Binding> binding) {
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(entries_, binding->compiled, &Entry::compiled); known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
  } else {
    entries_.push_front({.compiled = binding->compiled});
  }
  Entry& entry = entries_.front();
  for (; entry.binding_bytes > limits_.binding_bytes; entry.bindings.pop_back()) {
    entry.binding_bytes -= entry.bindings.back()->bytes();
  }
  entry.binding_bytes += binding->bytes();
  entry.bindings.push_front(std::move(binding));

  size_t kept_bytes = 0;
  auto first_dropped = std::next(entries_.begin());
  for (; first_dropped != entries_.end(); ++first_dropped) {
    kept_bytes += first_dropped->compiled->bytes + first_dropped->binding_bytes;
    if (kept_bytes > limits_.graph_bytes) break;
  }
  entries_.erase(first_dropped, entries_.end());
}

size_t PlanCache::bytes() const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const Entry& entry : entries_) total += entry.compiled->bytes + entry.binding_bytes;
  return total;
}

}  // namespace scull::core
