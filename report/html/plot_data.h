// What plots.js and flame.js draw. None of it grows with the length of the run.
#pragma once

#include "report/analysis/model_ops.h"
#include "report/analysis/stacks.h"
#include "report/formats/view.h"

namespace scull::core {

View MemoryPlot(const Analysis& analysis, const ModelOps& own, const TextLayout& layout);
View RooflinePlot(const Analysis& analysis, const ModelOps& own, const TextLayout& layout);
// The median time of each shape that the model's warm steps had.
View SizesPlot(const ModelTimes& model);

// The longest frames, each as [its parent's index, name, kind, nanoseconds, calls]. The first is the root.
void WriteFlameData(const std::vector<Frame>& frames, JsonWriter& json);

}  // namespace scull::core
