#include "platform/os/terminal.h"

#include <sys/ioctl.h>

#include <clocale>
#include <cwchar>

namespace scull::core {

std::optional<size_t> TerminalColumns(std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

size_t CharacterColumns(char32_t character) {
  constexpr char32_t kFirstWide = 0x1100;
  // The process's locale belongs to the application, so this thread borrows another for the call.
  static locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  int columns = -1;
  if (unicode != nullptr) {
    locale_t before = uselocale(unicode);
    columns = wcwidth(static_cast<wchar_t>(character));
    uselocale(before);
  }
  return columns >= 0 ? columns : character >= kFirstWide ? 2 : 1;
}

}  // namespace scull::core
