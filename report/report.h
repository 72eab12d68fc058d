#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/json_writer.h"

namespace scull::core {

std::vector<std::string> ViewNames();

// `view` is one of those names.
std::string ReportAsText(const Analysis& analysis, std::string_view view);
std::string ReportAsCsv(const Analysis& analysis, std::string_view view);

// These two hold every view.
void WriteReportAsJson(const Analysis& analysis, TextSink sink);
void WriteReportAsHtml(const Analysis& analysis, TextSink sink);

}  // namespace scull::core
