#include "tools/state_watch.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "framework/program/io/parameters.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/text.h"

namespace scull::tools {
namespace {

using namespace core;

constexpr int64_t kFreeNs = 20'000'000;
constexpr int64_t kTimeOverLooking = 50;

// Whether any float, without its sign, is above `limit` as an integer: the sum then carries into the sign's place.
// Blocks of a fixed size let the compiler use vectors.
template <typename Bits>
bool HasAbove(const TensorView& tensor, Bits limit) {
  constexpr size_t kBlock = 64;
  constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  const auto* const bytes = static_cast<const char*>(tensor.data);
  const size_t count = tensor.type.bytes() / sizeof(Bits);
  Bits seen = 0;
  const auto look = [&](size_t index) {
    Bits bits = 0;
    std::memcpy(&bits, bytes + index * sizeof(Bits), sizeof(Bits));
    seen |= (bits & kMagnitude) + (kMagnitude - limit);
  };
  size_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    for (size_t i = 0; i < kBlock; ++i) look(done + i);
  }
  for (; done < count; ++done) look(done);
  return seen > kMagnitude;
}

// Infinity is one above the largest number, and NaNs are above that.
bool HasAboveLargest(const TensorView& tensor, int by) {
  if (tensor.type.form != Form::kDense) return false;
  if (tensor.type.dtype == core::DataType::kFloat16) return HasAbove<uint16_t>(tensor, 0x7bff + by);
  if (tensor.type.dtype == core::DataType::kFloat32) return HasAbove<uint32_t>(tensor, 0x7f7f'ffff + by);
  return tensor.type.dtype == core::DataType::kFloat64 && HasAbove<uint64_t>(tensor, 0x7fef'ffff'ffff'ffff + by);
}

std::set<std::string> WrittenBy(const Program& program) {
  std::set<std::string> written;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.outputs) written.insert(names.begin(), names.end());
    }
  }
  return written;
}

// What one step hands to the next, in the order in which the program reads it. A metric that each step writes anew is
// no part of that.
std::vector<std::string> CarriedVariables(const Program& program) {
  std::set<std::string> unread = WrittenBy(program);
  const std::vector<std::string> stored = StoredVariableNames(program);
  std::erase_if(unread, [&](const std::string& name) { return !std::ranges::binary_search(stored, name); });
  std::vector<std::string> carried;
  std::set<std::string> overwritten;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.inputs) {
        for (const std::string& name : names) {
          if (!overwritten.contains(name) && unread.erase(name) > 0) carried.push_back(name);
        }
      }
      for (const auto& [slot, names] : op.outputs) overwritten.insert(names.begin(), names.end());
    }
    overwritten.clear();  // A sub-block may run before any op of the blocks above.
  }
  return carried;
}

}  // namespace

bool IsFinite(const TensorView& tensor) { return !HasAboveLargest(tensor, 0); }

StateWatch::StateWatch(const Program& program, Scope& scope)
    : program_(program), scope_(scope), start_ns_(SteadyNanoseconds()) {
  for (const std::string& name : CarriedVariables(program)) watched_.push_back({name, FlawOf(name)});
}

StateWatch::Flaw StateWatch::FlawOf(const std::string& name) const {
  Flaw flaw = Flaw::kNone;
  if (!scope_.Has(name)) return flaw;
  scope_.Read(name, [&](const TensorView& value) {
    if (!IsFinite(value)) flaw = HasAboveLargest(value, 1) ? Flaw::kNan : Flaw::kInfinity;
  });
  return flaw;
}

std::string StateWatch::FindFlaw() {
  const int64_t start_ns = SteadyNanoseconds();
  for (const Watched& variable : watched_) {
    if (const Flaw flaw = FlawOf(variable.name); flaw > variable.at_start) {
      return fmt::format("{} in {}", flaw == Flaw::kNan ? "a NaN" : "an infinity", Quote(variable.name));
    }
  }
  spent_ns_ += SteadyNanoseconds() - start_ns;
  return "";
}

void StateWatch::Require(int64_t steps) {
  if (steps == sound_steps_) return;
  if (const std::string flaw = FindFlaw(); !flaw.empty()) {
    is_spoilt_ = true;
    Fail("{}: {} left {}, so this state is not saved; lower the learning rate, or scale the inputs",
         Printable(program_.path),
         steps == sound_steps_ + 1 ? fmt::format("step {}", steps)
                                   : fmt::format("step {}, or one since step {},", steps, sound_steps_),
         flaw);
  }
  sound_steps_ = steps;
}

void StateWatch::Glance(int64_t steps, const std::vector<core::Tensor>& results) {
  const bool are_finite =
      std::ranges::all_of(results, [](const core::Tensor& result) { return IsFinite(result.view()); });
  const bool have_turned = std::exchange(were_results_finite_, are_finite) && !are_finite;
  if (have_turned || spent_ns_ < kFreeNs + (SteadyNanoseconds() - start_ns_) / kTimeOverLooking) Require(steps);
}

void StateWatch::Attempt(int64_t steps, FunctionRef<void()> run) {
  if (bears_such_batches_) return run();  // It masks them, and a copy for each step would be slow.
  Require(steps);
  std::vector<NamedTensor> before;
  for (const std::string& name : WrittenBy(program_)) {
    if (scope_.Has(name)) before.push_back({name, scope_.Get(name)});
  }
  run();
  const std::string flaw = FindFlaw();
  bears_such_batches_ = flaw.empty();
  if (flaw.empty()) return;
  is_spoilt_ = true;
  for (const auto& [name, value] : before) scope_.Set(name, value.view());
  is_spoilt_ = false;
  Fail("{}: step {} left {}, and is undone; its batch holds a NaN or an infinity, so mend or remove that",
       Printable(program_.path), steps + 1, flaw);
}

}  // namespace scull::tools
