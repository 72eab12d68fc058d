// Keeps a program's persistable variables the same on all places and ranks. Those that anything but a data-parallel
// step has written, such as a startup program or a load, are copied from place 0 of rank 0.
// The caller holds the scope's places_mutex().
#pragma once

#include <string>
#include <vector>

#include "framework/core/scope.h"
#include "framework/program/program.h"
#include "platform/collective/communicator.h"

namespace scull::core {

class SharedState {
 public:
  SharedState(const Program& program, Scope& scope, int places);

  bool IsShared() const;
  // With `ranks`, all of them must call it.
  void Share(Communicator* ranks);
  // After a failed step, which some places may have finished.
  void Forget();

 private:
  struct Entry {
    std::string name;
    Variable* variable;
  };

  bool NeedsSharing(const Entry& entry) const {
    return entry.variable->has_value() && !entry.variable->IsSharedBy(places_);
  }
  void TakeFromFirstRank(const Entry& entry, Communicator& ranks);

  Scope& scope_;
  const int places_;
  std::vector<Entry> entries_;
};

}  // namespace scull::core
