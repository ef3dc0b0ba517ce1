#include "loader/survey.h"

#include <algorithm>
#include <future>
#include <numeric>

namespace trainer {

FileFacts examine_image(const Image& image) {
  const std::string_view pixels(reinterpret_cast<const char*>(image.bytes().data()),
                                image.bytes().size());
  return {image.size(), std::hash<std::string_view>{}(pixels) + image.width()};
}

std::vector<FileFacts> survey(int64_t count, const Examine& examine, ThreadPool& pool,
                              const std::function<void(int64_t)>& progress) {
  std::vector<FileFacts> facts(count);
  std::atomic<int64_t> next = 0;
  std::vector<std::future<void>> workers;
  for (int i = 0; i < pool.size(); ++i) {
    const auto work = std::make_shared<std::packaged_task<void()>>([&] {
      for (int64_t index = 0; (index = next++) < count;) {
        try {
          facts[index] = examine(index);
        } catch (const InputError& error) {
          facts[index].failure = error.what();
        }
      }
    });
    workers.push_back(work->get_future());
    pool.submit([work] { (*work)(); });
  }
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      progress(std::min(next.load(), count));
  }
  for (std::future<void>& worker : workers) worker.get();
  return facts;
}

std::array<int, 3> short_sides(std::span<const FileFacts> files) {
  std::vector<int> sides;
  for (const FileFacts& file : files) {
    if (file.failure.empty()) sides.push_back(std::min(file.size.width, file.size.height));
  }
  if (sides.empty()) return {};
  std::ranges::sort(sides);
  return {sides.front(), sides[sides.size() / 2], sides.back()};
}

std::vector<std::vector<int64_t>> find_duplicates(std::span<const FileFacts> files) {
  std::vector<int64_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t index) { return !files[index].failure.empty(); });
  std::ranges::stable_sort(order, {}, [&](int64_t index) { return files[index].digest; });
  std::vector<std::vector<int64_t>> groups;
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    last = std::find_if(first, order.end(),
                        [&](int64_t index) { return files[index].digest != files[*first].digest; });
    if (last - first > 1) groups.emplace_back(first, last);
  }
  std::ranges::sort(groups);
  return groups;
}

}  // namespace trainer
