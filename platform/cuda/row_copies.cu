// Many copies in one launch. In a graph a kernel also starts sooner than a copy engine does.

#include "platform/cuda/divider.h"
#include "platform/cuda/kernel.h"

namespace scull::core {
namespace {

constexpr int kWordsForEachThread = 4;

struct Piece {
  unsigned first_block;
  int word_bytes;
  int64_t words;
  Divider row_words;
  char* to;
  const char* from;
  int64_t to_stride;
  int64_t from_stride;

  // All loads come before any store, so that they are under way together.
  template <typename Word>
  SCULL_HOST_DEVICE void Copy(int64_t first) const {
    Word loaded[kWordsForEachThread] = {};
    SCULL_UNROLL
    for (int i = 0; i < kWordsForEachThread; ++i) {
      const auto [row, word] = row_words.Split(first + i * kBlockThreads);
      if (first + i * kBlockThreads < words) loaded[i] = reinterpret_cast<const Word*>(from + row * from_stride)[word];
    }
    SCULL_UNROLL
    for (int i = 0; i < kWordsForEachThread; ++i) {
      const auto [row, word] = row_words.Split(first + i * kBlockThreads);
      if (first + i * kBlockThreads < words) reinterpret_cast<Word*>(to + row * to_stride)[word] = loaded[i];
    }
  }
};

struct CopyPieces {
  static constexpr int kMost = 32;

  int count = 0;
  Piece pieces[kMost];

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
    const Piece& piece = PieceOf(block, pieces, count);
    const int64_t first = int64_t{block.index - piece.first_block} * kBlockThreads * kWordsForEachThread + block.thread;
    if (piece.word_bytes == sizeof(WideWord)) return piece.Copy<WideWord>(first);
    piece.word_bytes == sizeof(uint32_t) ? piece.Copy<uint32_t>(first) : piece.Copy<uint8_t>(first);
  }
};

int WordBytesOf(const RowCopy& copy) {
  const uint64_t all = reinterpret_cast<uintptr_t>(copy.to) | reinterpret_cast<uintptr_t>(copy.from) | copy.row_bytes |
                       copy.to_stride | copy.from_stride;
  return all % sizeof(WideWord) == 0 ? sizeof(WideWord) : all % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
}

}  // namespace

void CudaDevice::CopyRows(std::span<const RowCopy> copies) {
  CopyPieces body;
  int64_t blocks = 0;
  for (const RowCopy& copy : copies) {
    if (copy.rows * copy.row_bytes == 0) continue;
    if (body.count == CopyPieces::kMost) {
      LaunchIndependentBlocks(*this, std::exchange(blocks, 0), body);
      body.count = 0;
    }
    const int word_bytes = WordBytesOf(copy);
    const int64_t row_words = copy.row_bytes / word_bytes;
    body.pieces[body.count++] = {static_cast<unsigned>(blocks),
                                 word_bytes,
                                 copy.rows * row_words,
                                 row_words,
                                 static_cast<char*>(copy.to),
                                 static_cast<const char*>(copy.from),
                                 copy.to_stride,
                                 copy.from_stride};
    blocks += CeilDiv(copy.rows * row_words, kBlockThreads * kWordsForEachThread);
  }
  LaunchIndependentBlocks(*this, blocks, body);
}

}  // namespace scull::core
