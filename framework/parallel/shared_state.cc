#include "framework/parallel/shared_state.h"

#include <algorithm>
#include <set>

#include "framework/parallel/messages.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

SharedState::SharedState(const Program& program, Scope& scope, int places) : scope_(scope), places_(places) {
  std::set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.persistable && name != kRandomEngineName) names.insert(name);
    }
  }
  const std::unique_lock lock(scope.mutex());
  for (const std::string& name : names) entries_.push_back({name, &scope.FindOrAdd(name)});
}

bool SharedState::IsShared() const {
  const std::shared_lock lock(scope_.mutex());
  return std::ranges::none_of(entries_, [this](const Entry& entry) { return NeedsSharing(entry); });
}

void SharedState::Share(Communicator* ranks) {
  static const profiler::NameId kBroadcast = profiler::Intern(profiler::kBroadcastName, profiler::EventKind::kDetail);
  const profiler::Event event(kBroadcast);
  std::string own_needs;
  {
    const std::shared_lock lock(scope_.mutex());
    for (const Entry& entry : entries_) own_needs += NeedsSharing(entry) ? '1' : '0';
  }
  const std::vector<std::string> needs = ranks != nullptr ? ranks->AllGather(own_needs) : std::vector{own_needs};
  for (size_t index = 0; index < entries_.size(); ++index) {
    if (std::ranges::none_of(needs, [&](const std::string& of_rank) { return of_rank.at(index) == '1'; })) continue;
    const Entry& entry = entries_[index];
    if (ranks != nullptr) TakeFromFirstRank(entry, *ranks);
    if (!scope_.Has(entry.name)) continue;
    scope_.Read(entry.name, [&](const TensorView& value) {
      for (int place = 1; place < places_; ++place) scope_.OfPlace(place).Set(entry.name, value);
      entry.variable->set_shared_by(places_);
    });
  }
}

void SharedState::TakeFromFirstRank(const Entry& entry, Communicator& ranks) {
  std::string bytes;
  if (ranks.index() == 0 && scope_.Has(entry.name)) {
    scope_.Read(entry.name, [&](const TensorView& value) {
      if (value.type.form == Form::kDense) AppendTensor(value, bytes);
    });
  }
  size_t size = bytes.size();
  ranks.Broadcast(&size, sizeof(size));
  bytes.resize(size);
  ranks.Broadcast(bytes.data(), size);
  if (std::string_view rest = bytes; ranks.index() != 0 && size > 0) scope_.Set(entry.name, TakeTensor(rest).view());
}

void SharedState::Forget() {
  for (const Entry& entry : entries_) entry.variable->set_shared_by(0);
}

}  // namespace scull::core
