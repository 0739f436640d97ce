// Dense SIFT. A cell's weights are a product of one function of each axis, so the direction maps
// are pooled down the rows once for a whole strip of patches, and then along the columns.
#include <cmath>
#include <vector>

#include "../core/kernels/kernels.h"
#include "vision.h"

namespace manyclass {
namespace {

constexpr int kCells = 4, kDirections = 8, kWidth = kCells * kCells * kDirections;
constexpr float kCap = 0.2f;     // Lowe's, on any one value
constexpr float kFlat = 0.002f;  // a patch whose mean gradient is fainter describes nothing
constexpr float kDirectionsPerRadian = kDirections / 6.2831853f;

// A central difference, or a one-sided one at either end of the axis.
float slope(const float* pixel, std::size_t at, std::size_t length, std::size_t stride) {
  if (at == 0) return pixel[stride] - *pixel;
  if (at + 1 == length) return *pixel - *(pixel - stride);
  return (pixel[stride] - *(pixel - stride)) / 2;
}

// The strip is (cell y, column, direction), from the patch's first column on.
void pool_columns(const float* strip, std::size_t row_size, const float* weights, int patch,
                  float* descriptor) {
  for (int cell_x = 0; cell_x < kCells; ++cell_x) {
    float sums[kCells][kDirections] = {};
    for (int x = 0; x < patch; ++x) {
      const float weight = weights[cell_x * patch + x];
      if (weight == 0) continue;
      for (int cell_y = 0; cell_y < kCells; ++cell_y) {
        const float* column = strip + cell_y * row_size + x * kDirections;
        for (int d = 0; d < kDirections; ++d) sums[cell_y][d] += weight * column[d];
      }
    }
    for (int cell_y = 0; cell_y < kCells; ++cell_y)
      std::copy_n(sums[cell_y], kDirections, descriptor + (cell_y * kCells + cell_x) * kDirections);
  }
}

float norm(const Kernels& kernels, const float* descriptor) {
  float squares;
  kernels.score(descriptor, descriptor, 1, kWidth, &squares);
  return std::sqrt(squares);
}

// Returns false for a flat patch.
bool normalise(const Kernels& kernels, float* descriptor) {
  const float contrast = norm(kernels, descriptor);
  if (!(contrast > kFlat)) return false;
  for (int i = 0; i < kWidth; ++i) descriptor[i] = std::min(descriptor[i], kCap * contrast);
  const float scale = 1 / norm(kernels, descriptor);
  for (int i = 0; i < kWidth; ++i) descriptor[i] *= scale;
  return true;
}

}  // namespace

void direction_maps(View<const float, 2> image, View<float, 3> maps) {
  const std::size_t height = image.side(0), width = image.side(1);
  require(height > 1 && width > 1, "The image is too small.");
  const float* pixel = image.data;
  float* map = maps.shaped(height, width, kDirections);
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x, ++pixel, map += kDirections) {
      const float down = slope(pixel, y, height, width), right = slope(pixel, x, width, 1);
      const float length = std::sqrt(down * down + right * right);
      if (!(length > 0)) continue;
      const float angle = std::atan2(down, right) * kDirectionsPerRadian + kDirections;
      const int lower = int(angle);
      const float upper_share = (angle - lower) * length;
      map[lower % kDirections] = length - upper_share;
      map[(lower + 1) % kDirections] = upper_share;
    }
  }
}

int describe_patches(View<const float, 3> maps, View<const float, 2> cell_weights, int64_t step,
                     View<float, 2> descriptors, View<double, 2> centres) {
  const int64_t height = maps.side(0), width = maps.side(1), patch = cell_weights.side(1);
  require(step > 0 && patch <= std::min(height, width), "The patches do not fit the image.");
  const int64_t n_down = (height - patch) / step + 1, n_across = (width - patch) / step + 1;
  const int64_t room = descriptors.shape[0];
  require(n_down * n_across <= room, "The outputs have too few rows.");
  const float* map = maps.shaped(height, width, kDirections);
  const float* weights = cell_weights.shaped(kCells, patch);
  float* descriptor = descriptors.shaped(room, kWidth);
  double* centre = centres.shaped(room, 2);
  const Kernels& kernels = choose_kernels();
  const int row_size = int(width) * kDirections;
  std::vector<float> strip(kCells * row_size);
  int found = 0;
  for (int64_t down = 0; down < n_down; ++down) {
    const int64_t top = (height - patch) % step / 2 + down * step;
    std::fill(strip.begin(), strip.end(), 0.f);
    for (int cell = 0; cell < kCells; ++cell)
      for (int y = 0; y < patch; ++y)
        if (const float weight = weights[cell * patch + y])
          kernels.add_scaled(map + (top + y) * row_size, weight, row_size, &strip[cell * row_size]);
    for (int64_t across = 0; across < n_across; ++across) {
      const int64_t left = (width - patch) % step / 2 + across * step;
      pool_columns(&strip[left * kDirections], row_size, weights, patch, descriptor);
      if (!normalise(kernels, descriptor)) continue;
      *centre++ = (top + patch / 2.0) / height;
      *centre++ = (left + patch / 2.0) / width;
      descriptor += kWidth;
      ++found;
    }
  }
  return found;
}

}  // namespace manyclass
