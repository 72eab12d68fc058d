#pragma once

#include <span>
#include <string>
#include <vector>

#include "framework/core/tensor.h"
#include "platform/os/file.h"

namespace scull::core {

// Compressed or not, in the archive's order.
std::vector<NamedTensor> ReadNpz(const std::string& path);

// Writes each as its ToPlainArrays. The caller commits the file.
void WriteNpz(std::span<const NamedTensor> tensors, AtomicFile& file);

}  // namespace scull::core
