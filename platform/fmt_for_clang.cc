// Clang and GCC spell this symbol of fmt 9 differently, so Clang does not find it in a library that GCC built.
#include <fmt/format.h>

#if defined(__clang__) && FMT_VERSION / 100 == 901
template void fmt::detail::vformat_to(buffer<char>& buffer, string_view format,
                                      basic_format_args<FMT_BUFFER_CONTEXT(char)> args, locale_ref locale);
#endif
