#include "ops/cpu/product.h"

#include <cmath>

#include "ops/simd/target.h"

namespace trainer::cpu {
namespace {

using simd::Piece;

// Less than this takes no longer than waking a thread.
constexpr int64_t kMinTaskMacs = 1 << 17;

// What decides how a product is best cut up.
struct Costs {
  /// The most words in a block of panels or a task's sums: a third to a half of the L2 cache.
  int64_t most_words;
  /// Reading a row of the left matrix takes as long as multiplying it by so many columns.
  int64_t row;
  /// Packing a column of the right takes as long as multiplying so many rows by it.
  int64_t column;
};

Costs costs_for(Packing packing) {
  if (!packing.on_amx) return {.most_words = 80 << 10, .row = 8, .column = 16};
  return {.most_words = 256 << 10, .row = 160, .column = 256};
}

// The part of the sum that a block of panels covers.
struct Chunk {
  std::vector<Piece> pieces;
  std::vector<int64_t> right_offsets;
  int64_t first_step = 0;
  int64_t steps = 0;
};

std::vector<Chunk> chunks_of(const Factor& factor) {
  const int64_t cuts = blocks_of(factor.depth, factor.packing.most_depth());
  std::vector<Chunk> chunks(1);
  for (int64_t i = 0; i < std::ssize(factor.segments) * cuts; ++i) {
    const Segment& segment = factor.segments[i / cuts];
    const Range run = share(factor.depth, cuts, i % cuts, /*unit=*/32);
    const int64_t steps = factor.packing.steps_for(run.size());
    if (chunks.back().steps + steps > simd::kMaxPieceSteps)
      chunks.push_back({.pieces = {},
                        .right_offsets = {},
                        .first_step = chunks.back().first_step + chunks.back().steps});
    Chunk& chunk = chunks.back();
    chunk.pieces.push_back({segment.left + run.begin, run.size(), uint64_t{1} << (i / cuts)});
    chunk.right_offsets.push_back(segment.right + run.begin * factor.matrix.row_stride);
    chunk.steps += steps;
  }
  return chunks;
}

Panels whole_panels(const Factor& factor, float* words, int64_t group) {
  const int64_t steps = std::ssize(factor.segments) * factor.packing.steps_for(factor.depth);
  Panels panels = panels_for(factor.packing, steps, factor.columns);
  if (words != nullptr) panels.words = words + group * panels.size();
  return panels;
}

Matrix part_of(const Factor& factor, int64_t group, int64_t column) {
  return factor.matrix.moved(group * factor.group_stride + column * factor.matrix.column_stride);
}

void pack_chunk(const Matrix& matrix, const Chunk& chunk, uint64_t wanted, const Panels& panels,
                int64_t step) {
  for (size_t i = 0; i < chunk.pieces.size(); ++i) {
    const Piece& piece = chunk.pieces[i];
    if ((piece.bit & wanted) != 0)
      simd::pack(matrix.moved(chunk.right_offsets[i]), piece.depth, panels, step);
    step += panels.packing.steps_for(piece.depth);
  }
}

int64_t most_steps(const std::vector<Chunk>& chunks) {
  return std::ranges::max_element(chunks, {}, &Chunk::steps)->steps;
}

int64_t carried_floats(int64_t rows, const Panels& panels) {
  return round_up(rows, panels.packing.strip_rows()) * round_up(panels.columns, panels.width);
}

// Few rows use a weight too seldom to pay for waiting on memory.
bool streams_weights(const Product& p) {
  constexpr int64_t kMostRows = 1024;
  return p.packed != nullptr && !p.right.packing.on_amx && p.right.groups == 1 &&
         p.rows <= kMostRows;
}

// Goes through the packed weights in the order of memory, and fetches each block during the one
// before.
void multiply_streaming(const Product& p, const std::vector<Chunk>& chunks,
                        std::span<const Row> rows, Range columns) {
  const Panels whole = whole_panels(p.right, p.packed, 0);
  const Scratch carried(chunks.size() > 1 ? carried_floats(std::ssize(rows), whole.part(0, 1)) : 0);
  for (int64_t column = columns.begin; column < columns.end; column += whole.width) {
    const Panels panel = whole.part(column, std::min(whole.width, columns.end - column));
    const Epilogue epilogue = p.epilogue.from_column(column);
    for (const Chunk& chunk : chunks) {
      const int64_t next = column * whole.steps + (chunk.first_step + chunk.steps) * whole.width;
      simd::Prefetches later;
      later.add({p.packed + next}, std::min(chunk.steps * whole.width, whole.size() - next));
      simd::multiply_block({.left = p.left,
                            .rows = rows,
                            .pieces = chunk.pieces,
                            .right = panel,
                            .epilogue = &chunk == &chunks.back() ? &epilogue : nullptr,
                            .carried = chunks.size() > 1 ? carried.data() : nullptr,
                            .resumes = &chunk != &chunks.front(),
                            .first_step = chunk.first_step,
                            .later = &later});
    }
  }
}

void multiply_part(const Product& p, const std::vector<Chunk>& chunks, Range rows, Range columns) {
  const Scratch table(rows.size() * int64_t{sizeof(Row) / sizeof(float)});
  const std::span located(table.as().as<Row>(), rows.size());
  p.locate(rows, located.data());
  if (streams_weights(p)) return multiply_streaming(p, chunks, located, columns);
  uint64_t used = 0;
  for (const Row& row : located) used |= row.pieces;

  Panels layout = whole_panels(p.right, nullptr, 0);
  layout.columns = columns.size();
  layout.steps = p.packed != nullptr ? 0 : most_steps(chunks);
  const ScratchPanels own(layout);
  const Scratch carried(chunks.size() > 1 ? carried_floats(rows.size(), layout) : 0);
  for (int64_t group = 0; group < p.right.groups; ++group) {
    const Epilogue epilogue = p.epilogue.from_column(group * p.right.columns + columns.begin);
    for (const Chunk& chunk : chunks) {
      simd::Block block{.left = p.left + group * p.right.depth,
                        .rows = located,
                        .pieces = chunk.pieces,
                        .right = *own,
                        .epilogue = &chunk == &chunks.back() ? &epilogue : nullptr,
                        .carried = chunks.size() > 1 ? carried.data() : nullptr,
                        .resumes = &chunk != &chunks.front()};
      if (p.packed != nullptr) {
        block.right = whole_panels(p.right, p.packed, group).part(columns.begin, columns.size());
        block.first_step = chunk.first_step;
      } else {
        pack_chunk(part_of(p.right, group, columns.begin), chunk, used, *own, 0);
      }
      simd::multiply_block(block);
    }
  }
}

struct Grid {
  int64_t down;
  int64_t across;
};

// Each task reads its rows and packs its columns, so fewer tasks do less work, but share it worse.
Grid choose_grid(const Product& p, const std::vector<Chunk>& chunks) {
  constexpr int64_t kMaxRows = 4096;
  const Costs costs = costs_for(p.right.packing);
  const Panels whole = whole_panels(p.right, nullptr, 0);
  const int64_t unit = whole.packing.strip_rows();
  const int64_t strips = blocks_of(p.rows, unit);
  const int64_t panels = blocks_of(whole.columns, whole.width);
  const bool streams = streams_weights(p);
  const int64_t macs = strips * unit * whole.columns * whole.steps * p.right.groups;
  const int64_t threads = std::clamp<int64_t>(macs / kMinTaskMacs, 1, free_threads());
  const int64_t widest =
      std::max<int64_t>(costs.most_words / (most_steps(chunks) + 1) / whole.width, 1);
  const int64_t column_cost = p.packed != nullptr && !streams ? costs.column / 8 : costs.column;
  Grid best{};
  double least = INFINITY;
  const int64_t fewest_across = blocks_of(panels, widest);
  for (int64_t across = fewest_across; across <= std::min(panels, fewest_across + threads);
       ++across) {
    const int64_t columns = blocks_of(panels, across) * whole.width;
    // Groups take turns on the same rows, which should stay in the cache for them.
    const int64_t held =
        p.right.groups > 1 ? p.right.groups * columns : (chunks.size() > 1 ? columns : 1);
    const int64_t tallest = std::clamp(costs.most_words / held, unit, kMaxRows) / unit;
    const int64_t fewest_down = blocks_of(strips, tallest);
    for (int64_t down = fewest_down; down <= std::min(strips, fewest_down + 8 * threads); ++down) {
      const int64_t rows = blocks_of(strips, down) * unit;
      // Threads are not equally fast, so some of the last task is waited for.
      const double turns =
          static_cast<double>(blocks_of(down * across, threads)) + (threads > 1 ? 0.25 : 0);
      const double time =
          turns * static_cast<double>(rows * columns + rows * costs.row + columns * column_cost);
      if (time < least) best = {down, across};
      least = std::min(least, time);
    }
  }
  return best;
}

}  // namespace

Panels panels_for(Packing packing, int64_t steps, int64_t columns) {
  if (packing.on_amx) return {nullptr, packing, steps, columns, simd::kAmxPanelWidth};
  const simd::Target& target = simd::target();
  // Panel widths are as even as they can be, since a narrow last panel would run slowly.
  const int64_t even = blocks_of(columns, blocks_of(columns, target.panel_width));
  return {nullptr, packing, steps, columns, round_up(even, target.lanes)};
}

std::vector<Row> rows_at(int64_t count, int64_t left_stride, int64_t result_stride) {
  std::vector<Row> rows(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = {i * left_stride, i * result_stride};
  return rows;
}

std::vector<Row> columns_as_rows(const Panels& panels, int64_t result_stride) {
  const int64_t per_word = panels.packing.type == Type::kFloat ? 1 : 2;
  std::vector<Row> rows(panels.columns);
  for (int64_t i = 0; i < panels.columns; ++i)
    rows[i] = {panels.offset(0, i) * per_word, i * result_stride};
  return rows;
}

int64_t Factor::packed_words() const { return groups * whole_panels(*this, nullptr, 0).size(); }

void Factor::pack(float* words) const {
  const std::vector<Chunk> chunks = chunks_of(*this);
  const int64_t width = whole_panels(*this, nullptr, 0).width;
  const int64_t across = blocks_of(columns, width);
  in_parallel(groups * across, [&](int64_t task) {
    const int64_t group = task / across;
    const int64_t column = task % across * width;
    const Panels panel =
        whole_panels(*this, words, group).part(column, std::min(width, columns - column));
    for (const Chunk& chunk : chunks)
      pack_chunk(part_of(*this, group, column), chunk, ~uint64_t{0}, panel, chunk.first_step);
  });
}

void multiply(const Product& product) {
  const Factor& right = product.right;
  const std::vector<Chunk> chunks = chunks_of(right);
  const Grid grid = choose_grid(product, chunks);
  const int64_t width = whole_panels(right, nullptr, 0).width;
  in_parallel(grid.down * grid.across, [&](int64_t task) {
    multiply_part(product, chunks,
                  share(product.rows, grid.down, task / grid.across, right.packing.strip_rows()),
                  share(right.columns, grid.across, task % grid.across, width));
  });
}

void multiply_packed(Values left, std::span<const Row> rows, int64_t depth, const Panels& right,
                     const Epilogue& epilogue, simd::Prefetches* later) {
  const int64_t most = right.packing.most_depth();
  const Scratch carried(depth > most ? carried_floats(std::ssize(rows), right) : 0);
  for (int64_t k = 0; k < depth; k += most) {
    const Piece piece{k, std::min(most, depth - k)};
    simd::multiply_block({.left = left,
                          .rows = rows,
                          .pieces = {&piece, 1},
                          .right = right,
                          .epilogue = k + most >= depth ? &epilogue : nullptr,
                          .carried = depth > most ? carried.data() : nullptr,
                          .resumes = k > 0,
                          .first_step = right.packing.steps_for(k),
                          .later = later});
  }
}

// The left panels are one vector wide, so that a strip's steps lie together.
OuterSum::OuterSum(Packing packing, int64_t rows, int64_t columns, int64_t result_stride,
                   int64_t most_depth)
    // An odd number of steps keeps the panels from competing for the same sets of the cache.
    : left_({nullptr, packing, packing.steps_for(most_depth) | 1, rows, simd::target().lanes}),
      right_(panels_for(packing, (*left_).steps, columns)),
      sums_(carried_floats(rows, *right_)),
      rows_(columns_as_rows(*left_, result_stride)) {}

void OuterSum::add(const Matrix& left, std::span<const Matrix> right, int64_t depth,
                   const Epilogue* epilogue, simd::Prefetches* later) {
  simd::pack(left, depth, *left_);
  const int64_t each = (*right_).columns / std::ssize(right);
  for (int64_t i = 0; i < std::ssize(right); ++i)
    simd::pack(right[i], depth, (*right_).part(i * each, each));
  const Piece all{0, depth};
  simd::multiply_block({.left = {(*left_).words, (*left_).packing.type},
                        .rows = rows_,
                        .pieces = {&all, 1},
                        .right = *right_,
                        .epilogue = epilogue,
                        .carried = sums_.data(),
                        .resumes = begun_,
                        .left_step = (*left_).width,
                        .later = later});
  begun_ = true;
}

}  // namespace trainer::cpu
