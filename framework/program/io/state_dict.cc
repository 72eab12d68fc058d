#include "framework/program/io/state_dict.h"

#include <algorithm>

#include "framework/program/io/file_kind.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using Kind = PickleValue::Kind;

constexpr std::string_view kNameTableKey = "StructuredToParameterName@@";
constexpr std::string_view kSplitTableKey = "UnpackBigParamInfor@@";

// A small file can refer to its values any number of times, so the work of indexing it has a budget, in bytes.
constexpr uint64_t kBudget = uint64_t{256} << 20;
constexpr uint64_t kCostOfAnItem = 256;

const PickleValue& Item(const PickleValue* sequence, size_t index) {
  if (sequence == nullptr || index >= sequence->items.size()) FailDamagedPickle();
  return *sequence->items[index];
}

bool IsDict(const PickleValue& value) {
  return value.kind == Kind::kDict || value.IsCallOf(PickleFunction::kOrderedDict);
}

bool IsArray(const PickleValue& value) {
  return value.IsCallOf(PickleFunction::kReconstruct) || value.IsCallOf(PickleFunction::kFromBuffer) ||
         value.IsCallOf(PickleFunction::kScalar);
}

// A Tensor outside a plain state_dict is saved as (name, array).
bool IsNamedArray(const PickleValue& value) {
  return value.kind == Kind::kSequence && value.items.size() == 2 && value.items[0]->kind == Kind::kString &&
         IsArray(*value.items[1]);
}

Shape ShapeIn(const PickleValue& tuple) {
  Shape shape;
  for (const PickleValue* dim : tuple.items) {
    if (dim->kind != Kind::kInteger) FailDamagedPickle();
    shape.push_back(dim->integer);
  }
  return shape;
}

// Protocol 2 has no bytes, so Python 3 writes them as a call that encodes text, or that makes none.
const PickleValue& StringIn(const PickleValue& piece) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the pickle owns every value.
  return piece.IsCallOf(PickleFunction::kEncode) ? Item(piece.arguments, 0) : piece;
}

// Each character, of one or two bytes in UTF-8, is a byte.
void ReadLatin1(FileReader& file, uint64_t text_bytes, std::span<char>& out) {
  constexpr uint64_t kChunkBytes = 1 << 16;
  uint8_t lead = 0;
  size_t filled = 0;
  for (uint64_t done = 0; done < text_bytes; done += kChunkBytes) {
    for (const uint8_t byte : file.ReadString(std::min(kChunkBytes, text_bytes - done))) {
      const bool leads = byte >= 0xc0;
      if (!leads && filled == out.size()) FailDamagedPickle();
      if (!leads) out[filled++] = static_cast<char>(lead == 0xc3 ? byte + 0x40 : byte);
      lead = byte;
    }
  }
  out = out.subspan(filled);
}

}  // namespace

StateDict::StateDict(const FileSource& source) : file_(source) {
  if (const std::string head = source.Head(kHeadBytes); !LooksLikePickle(head)) {
    Fail("{}: is {}, not a pickle that Paddle saved; copy or save it again", Printable(path()), DescribeContent(head));
  }
  try {
    const PickleValue& root = pickle_.emplace(file_).root();
    VisitEntry(root, "", root, 0);
  } catch (const Error& error) {
    Fail("{}: {}", Printable(path()), error.what());
  }
}

void StateDict::Add(Index& index, const std::string& name, const Place& place) {
  // In one dict, the arrays of one name are tied weights.
  Place& first = index.try_emplace(name, place).first->second;
  if (first.container != place.container) first.array = nullptr;
}

void StateDict::Visit(const PickleValue& container, int depth) {
  if (depth >= LimitOf(Limit::kNesting))
    Fail("its dicts and lists are nested too deeply, past {}, or save the state_dict alone",
         DescribeLimit(Limit::kNesting));
  if (container.kind == Kind::kSequence) {
    for (const PickleValue* item : container.items) VisitEntry(container, "", *item, depth);
    return;
  }
  const PickleValue* name_table = nullptr;
  for (const auto& [key, value] : EntriesOf(container)) {
    if (key == kNameTableKey) {
      name_table = value;
    } else if (key == kSplitTableKey) {
      for (const auto& [name, description] : EntriesOf(*value)) Add(by_key_, name, {&container, description, true});
    } else {
      VisitEntry(container, key, *value, depth);
    }
  }
  if (name_table == nullptr) return;
  for (const auto& [key, variable] : EntriesOf(*name_table)) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) Add(by_variable_, Text(*variable), found->second);
  }
}

void StateDict::VisitEntry(const PickleValue& container, const std::string& key, const PickleValue& wrapped,
                           int depth) {
  Spend(kCostOfAnItem);
  const PickleValue& value = Unwrapped(wrapped);
  if (IsArray(value)) {
    Add(by_key_, key, {&container, &value});
  } else if (IsNamedArray(value)) {
    Add(by_key_, key, {&container, value.items[1]});
    Add(by_variable_, Text(*value.items[0]), {&container, value.items[1]});
  } else if (IsDict(value) || value.kind == Kind::kSequence) {
    for (const auto& [inner_key, inner] : EntriesOf(value)) {
      if (inner_key == "structured_name") structured_names_[key] = Text(*inner);
    }
    Visit(value, depth + 1);
  }
}

const PickleValue& StateDict::Unwrapped(const PickleValue& value) {
  if (value.IsCallOf(PickleFunction::kTuple)) return Item(value.arguments, 0);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the pickle owns every value.
  return value.IsCallOf(PickleFunction::kEvalData) ? Entry(Item(value.arguments, 1), "data") : value;
}

StateDict::Entries StateDict::EntriesOf(const PickleValue& dict) {
  Entries entries;
  if (!IsDict(dict)) return entries;
  const auto add = [&](const PickleValue& key, const PickleValue& value) {
    Spend(kCostOfAnItem);
    entries.emplace_back(Text(key), &value);
  };
  if (dict.arguments != nullptr && !dict.arguments->items.empty()) {  // Python 2's OrderedDict takes a list of pairs.
    for (const PickleValue* pair : dict.arguments->items[0]->items) add(Item(pair, 0), Item(pair, 1));
  }
  for (size_t index = 0; index < dict.items.size(); index += 2) add(Item(&dict, index), Item(&dict, index + 1));
  return entries;
}

const PickleValue& StateDict::Entry(const PickleValue& dict, std::string_view key) {
  for (const auto& [its_key, value] : EntriesOf(dict)) {
    if (its_key == key) return *value;
  }
  FailDamagedPickle();
}

// "" for anything but a string.
std::string StateDict::Text(const PickleValue& value) {
  Spend(value.bytes);
  file_.Seek(value.offset);
  return file_.ReadString(value.bytes);
}

void StateDict::Spend(uint64_t bytes) {
  spent_ += bytes;
  Require(spent_ <= kBudget, "it holds far more names than any model has parameters; save the state_dict alone");
}

std::vector<std::string> StateDict::Keys() const {
  std::vector<std::string> keys;
  keys.reserve(by_key_.size());
  for (const auto& [key, place] : by_key_) keys.push_back(key);
  return keys;
}

std::optional<PickledArray> StateDict::FindVariable(const std::string& name) {
  return Find(by_variable_.contains(name) ? by_variable_ : by_key_, name);
}

std::optional<PickledArray> StateDict::FindKey(const std::string& key) { return Find(by_key_, key); }

std::string StateDict::StructuredName(const std::string& variable) const {
  const auto found = structured_names_.find(variable);
  return found == structured_names_.end() ? "" : found->second;
}

std::optional<PickledArray> StateDict::Find(const Index& index, const std::string& name) {
  const auto found = index.find(name);
  if (name.empty() || found == index.end()) return std::nullopt;
  const Place& place = found->second;
  Require(place.array != nullptr, "several dicts in the file have it; save the one state_dict that you want alone");
  PickledArray array = place.is_split ? SplitArray(*place.array) : WholeArray(*place.array);
  array.type.RequireValid();
  return array;
}

PickledArray StateDict::WholeArray(const PickleValue& call) {
  PickledArray array;
  const PickleValue* dtype = nullptr;
  if (call.IsCallOf(PickleFunction::kReconstruct)) {  // Its state is (version, shape, dtype, fortran, data).
    array.type.shape = ShapeIn(Item(call.state, 1));
    dtype = &Item(call.state, 2);
    array.order.is_fortran = Item(call.state, 3).integer != 0;
    array.pieces = {&Item(call.state, 4)};
  } else if (call.IsCallOf(PickleFunction::kFromBuffer)) {  // (data, dtype, shape, order).
    array.pieces = {&Item(call.arguments, 0)};
    dtype = &Item(call.arguments, 1);
    array.type.shape = ShapeIn(Item(call.arguments, 2));
    const std::string order = Text(Item(call.arguments, 3));
    Require(order == "C" || order == "F", "its axes are permuted in memory; save it with protocol=4");
    array.order.is_fortran = order == "F";
  } else {  // (dtype, data).
    dtype = &Item(call.arguments, 0);
    array.pieces = {&Item(call.arguments, 1)};
  }
  const std::string code = Text(Item(dtype->arguments, 0));
  const std::optional<DataType> known = DataTypeFromNumpy(code);
  if (!known) {
    Fail("its dtype is {}, which is not supported; convert it to float32", code == "u2" ? "bfloat16" : Quote(code));
  }
  array.type.dtype = *known;
  array.order.is_big_endian = Text(Item(dtype->state, 1)) == ">";
  return array;
}

PickledArray StateDict::SplitArray(const PickleValue& description) {
  PickledArray array{.type = {.shape = ShapeIn(Entry(description, "OriginShape"))}};
  for (const PickleValue* key : Entry(description, "slices").items) {
    Spend(kCostOfAnItem);
    const auto found = by_key_.find(Text(*key));
    if (found == by_key_.end() || found->second.array == nullptr) FailDamagedPickle();
    const PickledArray slice = WholeArray(*found->second.array);
    array.type.dtype = slice.type.dtype;
    array.order.is_big_endian = slice.order.is_big_endian;
    array.pieces.push_back(slice.pieces[0]);
  }
  return array;
}

Memory StateDict::Read(const PickledArray& array) {
  uint64_t stored_bytes = 0;
  for (const PickleValue* piece : array.pieces) stored_bytes += StringIn(*piece).bytes;
  if (stored_bytes < array.type.bytes()) FailDamagedPickle();
  Memory memory(array.type.bytes());
  std::span<char> unfilled(memory.data<char>(), memory.bytes());
  for (const PickleValue* piece : array.pieces) {
    const PickleValue& string = StringIn(*piece);
    file_.Seek(string.offset);
    if (piece->IsCallOf(PickleFunction::kEncode)) {
      ReadLatin1(file_, string.bytes, unfilled);
    } else {
      if (string.bytes > unfilled.size()) FailDamagedPickle();
      file_.Read(unfilled.data(), string.bytes);
      unfilled = unfilled.subspan(string.bytes);
    }
  }
  if (!unfilled.empty()) FailDamagedPickle();
  PutInPlainOrder(array.type, array.order, memory.data());
  return memory;
}

}  // namespace scull::core
