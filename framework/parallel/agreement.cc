#include "framework/parallel/messages.h"

#include <zlib.h>

#include <algorithm>
#include <set>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {
namespace {

class Checksum {
 public:
  void Add(std::string_view text) {
    Add(std::ssize(text));
    AddBytes(text);
  }
  void Add(int64_t number) { AddBytes(BytesOf(number)); }
  void Add(double number) { AddBytes(BytesOf(number)); }
  void Add(const OpaqueAttribute& /*unused by any op*/) {}
  template <typename T>
  void Add(const std::vector<T>& list) {
    Add(std::ssize(list));
    for (const T& element : list) Add(element);
  }

  uint32_t value() const { return static_cast<uint32_t>(value_); }

 private:
  void AddBytes(std::string_view bytes) {
    if (!bytes.empty()) value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }

  uLong value_ = 0;
};

void AddOp(const OpDesc& op, Checksum& sum) {
  // A script may lie elsewhere on another machine, and may seed each rank's dropout differently.
  static const std::set<std::string_view> kMayDiffer = {"op_callstack", "seed"};
  sum.Add(op.type);
  for (const Arguments* arguments : {&op.inputs, &op.outputs, &op.tensor_attrs}) {
    for (const auto& [slot, names] : *arguments) {
      sum.Add(slot);
      sum.Add(names);
    }
  }
  for (const auto& [name, attribute] : op.attrs.values()) {
    if (kMayDiffer.contains(name)) continue;
    sum.Add(name);
    std::visit([&](const auto& value) { sum.Add(value); }, attribute);
  }
}

uint32_t ChecksumOf(const Program& program) {
  Checksum sum;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) AddOp(op, sum);
    for (const auto& [name, var] : block.vars) {
      if (var.persistable) sum.Add(name + TensorType{var.dtype.value_or(DataType::kBool), var.shape}.ToString());
    }
  }
  return sum.value();
}

void RequireSame(int64_t first, int64_t other, int rank, const Request& request, const char* what, const char* remedy) {
  if (first == other) return;
  Fail("{}: ranks 0 and {} have different {}; {}", Printable(request.program->path), rank, what, remedy);
}

}  // namespace

Fingerprint::Fingerprint(const Request& request, std::string_view settings_text)
    : program(ChecksumOf(*request.program)) {
  std::vector<std::string> feeds = request.feeds;
  std::ranges::sort(feeds);
  Checksum names;
  names.Add(feeds);
  names.Add(request.fetches);
  variables = names.value();
  Checksum rest;
  rest.Add(SCULL_VERSION);
  rest.Add(settings_text);
  settings = rest.value();
}

StepOpening Agree(Ranks& ranks, const Request& request, const Fingerprint& fingerprint, const StepOpening& own) {
  std::string message;
  for (const int64_t number : std::initializer_list<int64_t>{
           fingerprint.settings, fingerprint.program, fingerprint.variables, own.samples, own.has_sequences ? 1 : 0,
           own.needs_sharing ? 1 : 0, ranks.index() == 0 && ranks.AreClocksStale() ? 1 : 0}) {
    AppendNumber(number, message);
  }
  const std::vector<std::string> messages = ranks.AllGather(message);
  StepOpening all;
  bool measures_clocks = false;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::string_view first = messages[0];
    std::string_view other = messages[rank];
    RequireSame(TakeNumber(first), TakeNumber(other), rank, request, "releases of scull, places, devices or passes",
                "start all ranks with the same command");
    RequireSame(TakeNumber(first), TakeNumber(other), rank, request, "programs",
                "give all ranks the same model, and run their programs in the same order");
    RequireSame(TakeNumber(first), TakeNumber(other), rank, request, "feeds or fetches",
                "feed and fetch the same variables on all ranks");
    all.samples += TakeNumber(other);
    all.has_sequences |= TakeNumber(other) != 0;
    all.needs_sharing |= TakeNumber(other) != 0;
    measures_clocks |= TakeNumber(other) != 0;
  }
  if (measures_clocks) ranks.MeasureClocks();
  return all;
}

}  // namespace scull::core
