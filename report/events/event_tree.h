// Totals by path. A path is a chain of names, so a "/" within a name nests nothing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/events/events_report.h"

namespace scull::core {

class EventTree {
 public:
  static constexpr int kRoot = 0;

  // Finds or adds it. `source` is kept from the call that adds it.
  int Child(int parent, std::string_view name, std::string_view source = "");
  void AddCall(int node, const EventRow& call);
  void Merge(const EventTree& other);

  EventTable ToTable(profiler::SortKey key) const;

 private:
  struct Node {
    int parent = -1;
    EventRow row;  // Named by the last level alone.
    std::map<std::string, int, std::less<>> children;
  };

  void AppendChildren(int node, const EventRow* parent, profiler::SortKey key, EventTable& table) const;

  std::vector<Node> nodes_ = {Node()};
};

}  // namespace scull::core
