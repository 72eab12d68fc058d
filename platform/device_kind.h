#pragma once

namespace scull::core {

enum class DeviceKind { kCpu, kGpu };

class Device;

}  // namespace scull::core
