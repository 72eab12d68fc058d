// How Winograd's algorithm covers a convolution of any window and dilation, and whether that pays.
//
// Along one axis, a tile gives 4 outputs from 6 points if the window is up to 3 wide, and otherwise from 8 points,
// which serve up to 5 taps. A wider window is cut into parts 4 taps apart. That is also the step from tile to tile, so
// a part reads the points of the next input tile, and no pixel is transformed twice. A dilated axis is as many
// undilated ones, its *phases*, that are interleaved.
#pragma once

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/gemm/gemm_kernel.h"

namespace scull::core {

struct WinogradAxis {
  static constexpr int kMostPoints = 8;

  explicit WinogradAxis(const WindowAxis& window);

  // Tiles are numbered through all phases. A phase has an input tile for each output tile, and one for each further
  // part.
  int64_t output_tiles() const { return phases * phase_tiles; }
  int64_t input_tiles() const { return phases * (phase_tiles + parts - 1); }
  int64_t InputTile(int64_t output_tile) const { return output_tile + output_tile / phase_tiles * (parts - 1); }
  // Where a tile's pixels begin. They are `step` apart, and may lie outside the image.
  int64_t FirstOutput(int64_t tile) const { return tile / phase_tiles + tile % phase_tiles * outputs * step; }
  int64_t FirstInput(int64_t tile) const {
    const int64_t each = phase_tiles + parts - 1;
    return tile / each + tile % each * outputs * step - pad_before;
  }

  int points;   // 1 if the window is one pixel wide, and then nothing is transformed.
  int outputs;  // Of a tile.
  int64_t parts;
  int64_t step;
  int64_t phases;
  int64_t phase_tiles;
  int64_t pad_before;
};

struct WinogradTiling {
  struct Tile {
    int64_t image;
    int64_t y;  // These two count tiles.
    int64_t x;
  };

  explicit WinogradTiling(const ConvGeometry& conv);

  int64_t points() const { return int64_t{y.points} * x.points; }
  int64_t parts() const { return y.parts * x.parts; }
  Tile OutputTile(int64_t index) const {
    return {index / x.output_tiles() / y.output_tiles(), index / x.output_tiles() % y.output_tiles(),
            index % x.output_tiles()};
  }

  WinogradAxis y;
  WinogradAxis x;
  int64_t tiles;
  PanelLayout layout;  // Of the weights at one point: the parts' inputs by whole vectors of outputs.
};

}  // namespace scull::core
