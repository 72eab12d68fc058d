// A .pdparams, .pdopt or .pdiparams.info file, in any of the forms that Paddle saves.
// Only the constructor's errors name the file.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framework/program/io/numpy_files.h"
#include "framework/program/io/pickle.h"

namespace scull::core {

// An array whose elements are still in the file.
struct PickledArray {
  TensorType type;
  ArrayOrder order;
  std::vector<const PickleValue*> pieces;  // Paddle cuts up arrays that are too large for protocols 2 and 3.
};

class StateDict {
 public:
  explicit StateDict(const FileSource& source);

  const std::string& path() const { return file_.path(); }

  std::vector<std::string> Keys() const;
  // By the name that a static program has for it.
  std::optional<PickledArray> FindVariable(const std::string& name);
  // By its key, which for a dynamic graph is a structured name such as "head.fc.weight".
  std::optional<PickledArray> FindKey(const std::string& key);
  Memory Read(const PickledArray& array);

  // In an .info file, a variable's structured name; otherwise "".
  std::string StructuredName(const std::string& variable) const;

 private:
  using Entries = std::vector<std::pair<std::string, const PickleValue*>>;

  struct Place {
    const PickleValue* container;
    const PickleValue* array;  // Null if several containers have the name.
    bool is_split = false;     // If so, `array` is the dict that lists the pieces.
  };
  using Index = std::map<std::string, Place>;

  static void Add(Index& index, const std::string& name, const Place& place);
  void Visit(const PickleValue& container, int depth);
  void VisitEntry(const PickleValue& container, const std::string& key, const PickleValue& wrapped, int depth);
  const PickleValue& Unwrapped(const PickleValue& value);
  Entries EntriesOf(const PickleValue& dict);
  const PickleValue& Entry(const PickleValue& dict, std::string_view key);
  std::string Text(const PickleValue& value);
  void Spend(uint64_t bytes);

  std::optional<PickledArray> Find(const Index& index, const std::string& name);
  PickledArray WholeArray(const PickleValue& call);
  PickledArray SplitArray(const PickleValue& description);

  FileReader file_;
  std::optional<Pickle> pickle_;
  Index by_key_;
  Index by_variable_;
  std::map<std::string, std::string> structured_names_;
  uint64_t spent_ = 0;
};

}  // namespace scull::core
