#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/view.h"

namespace scull::core {

std::vector<std::string> ViewNames();

// For text that goes to `stream`: as wide as that terminal, or without one as wide as for a pipe.
TextLayout LayoutFor(const Analysis& analysis, std::FILE* stream = nullptr);

// `view` is one of those names.
std::string ReportAsText(const Analysis& analysis, std::string_view view);
std::string ReportAsText(const Analysis& analysis, std::string_view view, const TextLayout& layout,
                         const RowChoice& rows = {});
std::string ReportAsCsv(const Analysis& analysis, std::string_view view);
std::string ReportAsCsv(const Analysis& analysis, std::string_view view, const RowChoice& rows);

// These hold every view. The choice of rows leaves the summary's keys whole.
void WriteReportAsJson(const Analysis& analysis, TextSink sink);
void WriteReportAsJson(const Analysis& analysis, TextSink sink, const RowChoice& rows);
void WriteReportAsHtml(const Analysis& analysis, TextSink sink);

}  // namespace scull::core
