#pragma once

#include <random>

#include "tests/support/files.h"

namespace scull::core {

// Every damaged form of `bytes` must be read or refused: what this rules out is a crash.
inline void TryDamaged(const std::string& bytes, FunctionRef<void(const std::string&)> read) {
  const TemporaryFolder folder;
  std::mt19937 engine(1);
  for (int round = 0; round < 300; ++round) {
    std::string damaged = bytes;
    for (int i = 0; i < 3; ++i) damaged[engine() % damaged.size()] = static_cast<char>(engine());
    ErrorFrom([&] { read(folder.Write("file", damaged)); });
    const std::string cut = bytes.substr(0, engine() % (bytes.size() - 64));
    ASSERT_THAT(ErrorFrom([&] { read(folder.Write("file", cut)); }), testing::HasSubstr(folder / "file")) << cut.size();
  }
}

}  // namespace scull::core
