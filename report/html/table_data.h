#pragma once

#include "report/formats/view.h"

namespace scull::core {

// A view as tables.js takes it, with at most `most_rows` of each table, or null if there is nothing in it.
void WriteViewData(const View& view, const TextLayout& layout, size_t most_rows, JsonWriter& json);

}  // namespace scull::core
