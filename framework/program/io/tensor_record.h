// A tensor as Paddle saves it, alone in a file or back to back with others.
#pragma once

#include "framework/core/tensor.h"
#include "platform/os/file.h"
#include "platform/os/file_reader.h"

namespace scull::core {

// Leaves `file` at the elements, which may be cut short.
TensorType ReadRecordHeader(FileReader& file);

void WriteRecord(const TensorView& tensor, AtomicFile& file);

// How many whole records a file starts with.
size_t CountRecords(const FileSource& source);

}  // namespace scull::core
