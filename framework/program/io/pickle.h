// Parses Python's pickle format, protocols 2 to 5, into inert values. A call is only noted, never made.
#pragma once

#include <deque>
#include <vector>

#include "platform/os/file_reader.h"

namespace scull::core {

// All that Paddle's files name. A pickle that names anything else is refused.
enum class PickleFunction {
  kReconstruct,
  kFromBuffer,
  kScalar,
  kNdarray,
  kDtype,
  kEncode,
  kBytes,
  kTuple,
  kOrderedDict,
  kEvalData,  // eval("data", {"data": value}), Paddle's spelling of a bare value.
};

struct PickleValue {
  enum class Kind { kOther, kInteger, kString, kSequence, kDict, kFunction, kCall };

  Kind kind = Kind::kOther;
  PickleFunction function = {};  // For kFunction and kCall.
  int64_t integer = 0;
  // Strings, of text or of bytes, stay in the file.
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::vector<const PickleValue*> items;  // Keys and values take turns.
  const PickleValue* arguments = nullptr;
  const PickleValue* state = nullptr;

  bool IsCallOf(PickleFunction called) const { return kind == Kind::kCall && function == called; }
};

// Values may be shared, and may contain themselves. Their memory is bounded whatever the file holds.
class Pickle {
 public:
  // Errors do not name the file.
  explicit Pickle(FileReader& file);

  const PickleValue& root() const { return *root_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

[[noreturn]] void FailDamagedPickle();

}  // namespace scull::core
