#include "framework/core/scope.h"

#include <cstring>
#include <random>

#include "framework/core/tensor.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/text.h"

namespace scull::core {

bool Variable::IsReadyOn(const Device* device, size_t bytes) const {
  if (device == nullptr) return host_is_current_ && host_.data() != nullptr && host_.bytes() >= bytes;
  return device_is_current_ && device_.get() == device && on_device_.bytes() >= bytes;
}

void Variable::MakeReadyOn(const std::shared_ptr<Device>& device, size_t bytes) {
  if (IsReadyOn(device.get(), bytes)) return;
  MakeHostCurrent();
  const size_t kept_bytes = type_.bytes();
  bytes = std::max(bytes, kept_bytes);
  if (!device) {
    return GrowOnHost(bytes);
  }
  device_is_current_ = false;
  on_device_ = Memory();
  device_ = device;
  const auto lock = device->Lock();
  on_device_ = Memory(bytes, device->allocator());
  if (kept_bytes > 0) {
    const profiler::Event event(profiler::Intern(kUploadEventName));
    device->Upload(on_device_.data(), host_.data(), kept_bytes);
  }
  device_is_current_ = true;
}

void Variable::GrowOnHost(size_t bytes) {
  if (host_.data() != nullptr && host_.bytes() >= bytes) return;
  Memory larger(bytes);
  if (host_.bytes() > 0) std::memcpy(larger.data(), host_.data(), host_.bytes());
  host_ = std::move(larger);
}

void Variable::ReleaseReloadable() {
  if (!reload_) return;
  host_ = Memory();
  host_is_current_ = false;
}

void Variable::MarkWritten(const Device* device, int places) {
  ++writes_;
  if (shared_by_.load(std::memory_order_relaxed) != places) shared_by_ = 0;
  if (reload_) reload_ = nullptr;
  host_is_current_ = device == nullptr;
  device_is_current_ = device != nullptr;
}

void Variable::MakeHostCurrent() {
  if (host_is_current_) return;
  host_.Reserve(type_.bytes());
  if (reload_) {
    reload_(host_.data(), type_.bytes());
  } else {
    const auto lock = device_->Lock();
    const profiler::Event event(profiler::Intern(kDownloadEventName));
    device_->Download(host_.data(), on_device_.data(), type_.bytes());
  }
  host_is_current_ = true;
}

Scope::Scope() {
  const std::mt19937_64 engine(std::random_device{}());
  Set(kRandomEngineName, {{DataType::kUint8, {sizeof(engine)}}, &engine});
}

void Scope::Set(const std::string& name, const TensorView& value) {
  Memory copy(value.type.bytes());
  if (copy.bytes() > 0) std::memcpy(copy.data(), value.data, copy.bytes());
  Adopt(name, value.type, std::move(copy));
}

void Scope::Adopt(const std::string& name, const TensorType& type, Memory value, Variable::Reload reload) {
  NormalizeBools(type, value.data());
  const std::unique_lock lock(mutex_);
  Variable& variable = FindOrAdd(name);
  variable.host_ = std::move(value);
  variable.MarkWritten(nullptr);
  variable.reload_ = std::move(reload);
  SetType(variable, type);
}

Tensor Scope::Get(std::string_view name) {
  Tensor copy;
  Read(name, [&](const TensorView& value) { copy = Tensor(value); });
  return copy;
}

void Scope::Read(std::string_view name, FunctionRef<void(const TensorView&)> read) {
  const std::unique_lock lock(mutex_);
  const auto found = variables_.find(name);
  if (found == variables_.end() || !found->second.has_value()) {
    Fail("the variable {} has no value; load the parameters or run the startup program first", Quote(name));
  }
  found->second.MakeHostCurrent();
  read({found->second.type(), found->second.host_.data()});
}

bool Scope::Has(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto found = variables_.find(name);
  return found != variables_.end() && found->second.has_value();
}

Scope& Scope::OfPlace(int place) {
  while (std::ssize(other_places_) < place) other_places_.push_back(std::make_unique<Scope>());
  return place == 0 ? *this : *other_places_[place - 1];
}

void Scope::SetType(Variable& variable, const TensorType& type) {
  if (variable.has_value_ && variable.type_ == type) return;
  variable.has_value_ = true;
  variable.type_ = type;
  ++type_epoch_;
}

}  // namespace scull::core
