// One thread's events summed by their place in the tree, for those that are not kept one by one.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "platform/profiler/record.h"

namespace scull::core::profiler {

class Aggregate {
 public:
  static constexpr int kTop = -1;

  struct Key {
    int parent;
    NameId name;
    uint32_t node;
    // An outcome is known only at the end. So children go under a row without one, and the call itself goes beside it.
    uint32_t outcome = 0;
    int length_class = 0;  // Of a step; see step_lengths.h.

    bool operator==(const Key&) const = default;
  };
  struct Row {
    Key key;
    uint64_t calls = 0;
    uint64_t ticks = 0;
    uint64_t min_ticks = UINT64_MAX;
    uint64_t max_ticks = 0;
  };

  static int LengthClass(const Key& key, uint64_t ticks);

  // An end that has no beginning here is ignored.
  void Add(const Record& record);
  // Within the event that is open.
  void Add(std::span<const Row> rows);

  // Parents come before their children.
  const std::vector<Row>& rows() const { return rows_; }
  // The beginnings of the events that are open, outermost first.
  const std::vector<Record>& open() const { return open_; }
  // Returns the rows, and counts again from zero. Open events stay open.
  std::vector<Row> TakeRows();

 private:
  struct Hash {
    size_t operator()(const Key& key) const;
  };

  int Find(Key key);
  int OpenRow() const { return open_rows_.empty() ? kTop : open_rows_.back(); }
  void Count(int index, const Row& calls);

  std::vector<Row> rows_;
  std::unordered_map<Key, int, Hash> index_;
  std::vector<Record> open_;
  std::vector<int> open_rows_;
};

}  // namespace scull::core::profiler
