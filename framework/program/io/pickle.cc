#include "framework/program/io/pickle.h"

#include <map>
#include <string_view>

#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using Kind = PickleValue::Kind;

constexpr size_t kLongestName = 256;

// Named as in Python's pickle.py.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

[[noreturn]] void FailAsCode(const std::string& what) {
  Fail("it calls for {}, and scull runs no code from a file; save a dict of arrays, such as a state_dict", what);
}

PickleFunction FunctionNamed(const std::string& module, const std::string& name) {
  static const std::map<std::string_view, std::string_view> kOlderModules = {
      {"__builtin__", "builtins"},
      {"numpy.core.multiarray", "numpy._core.multiarray"},
      {"numpy.core.numeric", "numpy._core.numeric"}};
  static const std::map<std::pair<std::string_view, std::string_view>, PickleFunction> kFunctions = {
      {{"numpy._core.multiarray", "_reconstruct"}, PickleFunction::kReconstruct},
      {{"numpy._core.multiarray", "scalar"}, PickleFunction::kScalar},
      {{"numpy._core.numeric", "_frombuffer"}, PickleFunction::kFromBuffer},
      {{"numpy", "ndarray"}, PickleFunction::kNdarray},
      {{"numpy", "dtype"}, PickleFunction::kDtype},
      {{"_codecs", "encode"}, PickleFunction::kEncode},
      {{"builtins", "bytes"}, PickleFunction::kBytes},
      {{"builtins", "tuple"}, PickleFunction::kTuple},
      {{"builtins", "eval"}, PickleFunction::kEvalData},
      {{"collections", "OrderedDict"}, PickleFunction::kOrderedDict}};
  const auto renamed = kOlderModules.find(module);
  const auto found = kFunctions.find({renamed == kOlderModules.end() ? module : renamed->second, name});
  if (found == kFunctions.end()) FailAsCode(Quote(module + "." + name));
  return found->second;
}

class Parser {
 public:
  Parser(FileReader& file, std::deque<PickleValue>& values) : file_(file), values_(values) {}

  const PickleValue& Parse() {
    // Each takes at most about 100 bytes of memory, and an array takes about 30 of them.
    for (int64_t left = LimitOf(Limit::kObjects); left > 0; --left) {
      const auto opcode = file_.ReadNumber<uint8_t>();
      if (opcode == kStop) return Pop();
      Apply(opcode);
    }
    Fail("it holds far more objects than any model has parameters, past {}, or save the state_dict alone",
         DescribeLimit(Limit::kObjects));
  }

 private:
  void Apply(uint8_t opcode) {
    switch (opcode) {
      case kProto:
        return file_.Skip(1);
      case kFrame:
        return file_.Skip(sizeof(uint64_t));
      case kMark:
        return marks_.push_back(stack_.size());
      case kBinFloat:
        file_.Skip(sizeof(double));
        return Push({});
      case kNone:
        return Push({});
      case kNewFalse:
      case kNewTrue:
        return PushInteger(opcode == kNewTrue ? 1 : 0);
      case kBinInt1:
        return PushInteger(file_.ReadNumber<uint8_t>());
      case kBinInt2:
        return PushInteger(file_.ReadNumber<uint16_t>());
      case kBinInt:
        return PushInteger(file_.ReadNumber<int32_t>());
      case kLong1:
        return PushLong(file_.ReadString(file_.ReadNumber<uint8_t>()));
      case kShortBinBytes:
      case kShortBinString:
      case kShortBinUnicode:
        return PushString(file_.ReadNumber<uint8_t>());
      case kBinBytes:
      case kBinString:
      case kBinUnicode:
        return PushString(file_.ReadNumber<uint32_t>());
      case kBinBytes8:
      case kBinUnicode8:
      case kByteArray8:
        return PushString(file_.ReadNumber<uint64_t>());
      case kEmptyDict:
        return Push({.kind = Kind::kDict});
      case kEmptyList:
      case kEmptyTuple:
        return Push({.kind = Kind::kSequence});
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return Push({.kind = Kind::kSequence, .items = PopSeveral(opcode - kTuple1 + 1)});
      case kTuple:
        return Push({.kind = Kind::kSequence, .items = PopToMark()});
      case kAppend:
        return AddToTop(PopSeveral(1));
      case kSetItem:
        return AddToTop(PopSeveral(2));
      case kAppends:
      case kSetItems:
        return AddToTop(PopToMark());
      case kBinPut:
        return Remember(file_.ReadNumber<uint8_t>());
      case kLongBinPut:
        return Remember(file_.ReadNumber<uint32_t>());
      case kMemoize:
        return Remember(memo_.size());
      case kBinGet:
        return Recall(file_.ReadNumber<uint8_t>());
      case kLongBinGet:
        return Recall(file_.ReadNumber<uint32_t>());
      case kGlobal: {
        const std::string module = ReadLine();
        return Push({.kind = Kind::kFunction, .function = FunctionNamed(module, ReadLine())});
      }
      case kStackGlobal: {
        const std::string name = NameIn(Pop());
        return Push({.kind = Kind::kFunction, .function = FunctionNamed(NameIn(Pop()), name)});
      }
      case kReduce:
        return PushCall();
      case kBuild: {
        const PickleValue& state = Pop();
        Top().state = &state;
        return;
      }
      default:
        Fail("byte {} is the pickle instruction {:#04x}, which Paddle's files do not use; copy or save it again",
             file_.position() - 1, opcode);
    }
  }

  void Push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void PushInteger(int64_t value) { Push({.kind = Kind::kInteger, .integer = value}); }

  void PushLong(const std::string& digits) {
    if (digits.size() > sizeof(int64_t)) return Push({});
    uint64_t value = !digits.empty() && (digits.back() & 0x80) != 0 ? UINT64_MAX : 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit)
      value = value << 8 | static_cast<uint8_t>(*digit);
    PushInteger(static_cast<int64_t>(value));
  }

  void PushString(uint64_t bytes) {
    Push({.kind = Kind::kString, .offset = file_.position(), .bytes = bytes});
    file_.Skip(bytes);
  }

  void PushCall() {
    const PickleValue& arguments = Pop();
    const PickleValue& called = Pop();
    if (called.kind != Kind::kFunction || arguments.kind != Kind::kSequence) FailDamagedPickle();
    if (called.function == PickleFunction::kEvalData &&
        (arguments.items.empty() || NameIn(*arguments.items[0]) != "data")) {
      FailAsCode("eval");
    }
    Push({.kind = Kind::kCall, .function = called.function, .arguments = &arguments});
  }

  PickleValue& Top() {
    if (stack_.empty()) FailDamagedPickle();
    return *stack_.back();
  }

  const PickleValue& Pop() {
    const PickleValue& value = Top();
    stack_.pop_back();
    return value;
  }

  std::vector<const PickleValue*> PopSeveral(size_t count) {
    if (count > stack_.size()) FailDamagedPickle();
    std::vector<const PickleValue*> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<const PickleValue*> PopToMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) FailDamagedPickle();
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return PopSeveral(count);
  }

  void AddToTop(const std::vector<const PickleValue*>& items) {
    Top().items.insert(Top().items.end(), items.begin(), items.end());
  }

  void Remember(size_t index) { memo_[index] = &Top(); }

  void Recall(size_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) FailDamagedPickle();
    stack_.push_back(found->second);
  }

  std::string ReadLine() {
    std::string line;
    for (char c = file_.ReadNumber<char>(); c != '\n'; c = file_.ReadNumber<char>()) {
      if (line.size() == kLongestName) FailDamagedPickle();
      line += c;
    }
    return line;
  }

  // The start of a string, or "" for any other value.
  std::string NameIn(const PickleValue& value) {
    const uint64_t resume_at = file_.position();
    file_.Seek(value.offset);
    std::string name = file_.ReadString(std::min<uint64_t>(value.bytes, kLongestName));
    file_.Seek(resume_at);
    return name;
  }

  FileReader& file_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, PickleValue*> memo_;
};

}  // namespace

Pickle::Pickle(FileReader& file) : root_(&Parser(file, values_).Parse()) {}

void FailDamagedPickle() { Fail("the pickle is damaged, or is not one that Paddle saved; copy or save it again"); }

}  // namespace scull::core
