// A model's state: the parameters and other persistable variables that outlive a run. Temporaries are not here.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framework/core/tensor.h"
#include "platform/device.h"
#include "platform/function_ref.h"
#include "platform/threads/fair_shared_mutex.h"

namespace scull::core {

// The state of Paddle's global random engine. Ops that draw from it read and write it like any other variable.
inline constexpr const char* kRandomEngineName = "@RANDOM_ENGINE@";

// A persistable variable. Its value may be on the host, on a device, or on both.
class Variable {
 public:
  using Reload = std::function<void(void* to, size_t bytes)>;

  bool has_value() const { return has_value_; }
  const TensorType& type() const { return type_; }
  // Moves at each write, so that what was derived from the value can tell that it is stale.
  uint64_t writes() const { return writes_; }

  // Whether the value is on `device` (the host if null), with room for `bytes`.
  bool IsReadyOn(const Device* device, size_t bytes) const;
  // Makes it so. Needs the scope's exclusive lock, and no device's.
  void MakeReadyOn(const std::shared_ptr<Device>& device, size_t bytes);
  void* DataOn(const Device* device) const { return device == nullptr ? host_.data() : on_device_.data(); }

  // Makes room on the host in the middle of a run, keeping the bytes that are there.
  void GrowOnHost(size_t bytes);

  bool is_reloadable() const { return reload_ != nullptr; }
  // Frees the value if it can be had again from where it was loaded. Needs the scope's exclusive lock.
  void ReleaseReloadable();

  // Notes that the copy on `device` is being overwritten: by a data-parallel step on so many places, if that is not 0.
  void MarkWritten(const Device* device, int places = 0);

  // Whether so many places, on every rank, were given its value, and only their own steps have written it since.
  bool IsSharedBy(int places) const { return shared_by_ == places; }
  void set_shared_by(int places) { shared_by_ = places; }

 private:
  friend class Scope;

  void MakeHostCurrent();

  bool has_value_ = false;
  TensorType type_{.shape = {0}};
  uint64_t writes_ = 0;
  std::atomic<int> shared_by_ = 0;
  Memory host_;
  Reload reload_;                   // Until it is written.
  std::shared_ptr<Device> device_;  // Declared before its memory, to outlive it.
  Memory on_device_;
  bool host_is_current_ = true;
  bool device_is_current_ = false;
};

// The variables that last from run to run. Safe from any thread: runs that only read share it, and others take turns.
class Scope {
 public:
  Scope();

  void Set(const std::string& name, const TensorView& value);
  // The same without a copy.
  void Adopt(const std::string& name, const TensorType& type, Memory value, Variable::Reload reload = {});
  // A copy. Throws if the variable has no value.
  Tensor Get(std::string_view name);
  // The same without a copy. No run starts until `read` returns.
  void Read(std::string_view name, FunctionRef<void(const TensorView&)> read);
  bool Has(std::string_view name) const;

  // The scope of a data-parallel place. That of place 0 is this one. Hold places_mutex() while using the others.
  Scope& OfPlace(int place);
  std::mutex& places_mutex() { return places_mutex_; }

  // No other scope of the process has it.
  uint32_t serial() const { return serial_; }

  // For the executor, which holds mutex(), exclusively for the two that change anything.
  FairSharedMutex& mutex() const { return mutex_; }
  Variable& FindOrAdd(const std::string& name) { return variables_[name]; }
  void SetType(Variable& variable, const TensorType& type);
  // Moves whenever a variable gets a value or changes type or shape.
  uint64_t type_epoch() const { return type_epoch_; }

 private:
  static inline std::atomic<uint32_t> last_serial_ = 0;

  const uint32_t serial_ = ++last_serial_;
  mutable FairSharedMutex mutex_;
  std::map<std::string, Variable, std::less<>> variables_;
  uint64_t type_epoch_ = 0;
  std::mutex places_mutex_;
  std::vector<std::unique_ptr<Scope>> other_places_;
};

}  // namespace scull::core
