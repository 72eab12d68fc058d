#include "platform/error.h"

#include "platform/text.h"

namespace scull::core {
namespace {

std::string MessageOf(const Error::Details& details) {
  std::string message = details.place.empty() ? details.cause : details.place + ": " + details.cause;
  for (const Error::Operand& operand : details.operands) {
    message += fmt::format("\n  {} = {}  {}", operand.slot, Quote(operand.name), operand.type);
    if (!operand.source.empty()) message += "  " + operand.source;
  }
  if (!details.source_line.empty()) message += "\n  made at " + Printable(details.source_line);
  for (const std::string& place : details.within) message += "\n  in " + place;
  for (const std::string& note : details.notes) message += "\n  " + note;
  return message;
}

}  // namespace

Error::Error(const std::string& cause) : Error(Details{.cause = cause}) {}

Error::Error(Details details)
    : std::runtime_error(MessageOf(details)), details_(std::make_shared<const Details>(std::move(details))) {}

void Error::Amend(FunctionRef<void(Details&)> change) {
  Details details = *details_;
  change(details);
  *this = Error(std::move(details));
}

void Error::AddNote(const std::string& line) {
  Amend([&](Details& details) { details.notes.push_back(line); });
}

void ThrowError(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

std::string TextOfCurrentException() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it was interrupted";
  }
}

}  // namespace scull::core
