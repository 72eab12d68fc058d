#pragma once

#include "operators/cpu/gemm/gemm_kernel.h"
#include "platform/threads/team.h"

namespace scull::core {

struct GemmTile {
  int64_t first_row;
  int64_t rows;
  int64_t first_panel;
  int64_t end_panel;
  bool weights_are_cold;
  bool rows_are_cold;
};

// Cuts a product into cache-sized blocks of rows and shares them out: by rows, or by panels where the weights
// outweigh the rows.
void ForEachGemmTile(Team& team, int64_t rows, const PanelLayout& layout, FunctionRef<void(const GemmTile&)> multiply);

// A row-major matrix, or its transpose.
struct Matrix {
  const float* data;
  bool transposed = false;
};

// out[m, n] = alpha * a[m, k] * b[k, n], through an epilogue that does not rescale.
void Gemm(Team& team, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float alpha, float* out,
          const Epilogue& epilogue = {});

// Packs b[k, n] on all threads, and multiplies by it once it is. The bias is packed with it.
void PackMatrix(Team& team, Matrix b, float alpha, const PanelLayout& layout, float* packed,
                const float* bias = nullptr);
void GemmPacked(Team& team, int64_t m, Matrix a, const PanelLayout& layout, const float* packed, float* out,
                const Epilogue& epilogue = {});

}  // namespace scull::core
