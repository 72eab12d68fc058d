// numpy's files: .npy holds one array, and .npz is a zip archive of those.
#pragma once

#include <span>
#include <string>

#include "framework/core/tensor.h"
#include "platform/function_ref.h"
#include "platform/os/file.h"

namespace scull::core {

// The ways in which numpy may lay out an array otherwise than a Tensor does.
struct ArrayOrder {
  bool is_big_endian = false;
  bool is_fortran = false;
};

void PutInPlainOrder(const TensorType& type, ArrayOrder order, void* data);

// Reads one array of `size` bytes through `read`, which fills its buffer or throws. Any byte order and either memory
// order will do. Errors do not name the file.
Tensor ParseNpy(uint64_t size, FunctionRef<void(void* out, size_t bytes)> read);

Tensor ReadNpy(const std::string& path);

// What precedes the data of such an array.
std::string NpyHeader(const TensorType& type);

// Compressed or not, in the archive's order.
std::vector<NamedTensor> ReadNpz(const std::string& path);

// Writes each as its ToPlainArrays. The caller commits the file.
void WriteNpz(std::span<const NamedTensor> tensors, AtomicFile& file);

}  // namespace scull::core
