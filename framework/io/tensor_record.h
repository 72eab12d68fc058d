// A tensor as Paddle saves it, alone in a file or back to back with others.
#pragma once

#include "framework/io/file_reader.h"
#include "framework/tensor.h"

namespace scull::core {

// Leaves `file` at the elements, which may be cut short.
TensorType ReadRecordHeader(FileReader& file);

// How many whole records a file starts with.
size_t CountRecords(const std::string& path);

}  // namespace scull::core
