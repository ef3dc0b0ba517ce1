#include "infer/look_alikes.h"

#include <numbers>
#include <set>

#include "core/system.h"
#include "dataset/sources/walk.h"
#include "infer/kmeans.h"
#include "infer/neighbours.h"
#include "loader/survey.h"
#include "media/likeness.h"
#include "report/progress.h"

namespace trainer {
namespace {

constexpr int64_t kNeighbours = 10;
// Distances are 1 less the likeness of pixels, or the cosine of centred features.
constexpr float kPixelReach = 0.2F;
constexpr float kPixelGap = 1.3F;
constexpr float kFeatureReach = 0.1F;
constexpr float kFeatureGap = 2;

using Pairs = std::set<std::pair<int32_t, int32_t>>;

at::Tensor directions_of(const at::Tensor& squares) {
  const at::Tensor rows = l2_normalize(squares.flatten(1));
  return l2_normalize(rows - rows.mean(0));
}

std::vector<Link> links_in(const Neighbours& neighbours) {
  const auto cosines = neighbours.cosines.accessor<float, 2>();
  const auto indices = neighbours.indices.accessor<int64_t, 2>();
  std::vector<Link> links;
  for (int32_t row = 0; row < indices.size(0); ++row) {
    for (int64_t i = 0; i < kNeighbours && indices[row][i] >= 0; ++i)
      links.push_back(
          {row, static_cast<int32_t>(indices[row][i]), std::max(1 - cosines[row][i], 0.0F)});
  }
  return links;
}

// A camera numbers the frames of a burst in turn.
Pairs successive_files(const SampleList& samples) {
  Pairs pairs;
  for (int32_t i = 1; i < std::ssize(samples.paths); ++i) {
    if (folder_of(samples.paths[i - 1]) == folder_of(samples.paths[i])) pairs.emplace(i - 1, i);
  }
  return pairs;
}

// Compares the pixels of the pairs that cheaper measures put forward, each pair once.
class PixelSearch {
 public:
  PixelSearch(const ImageSource& images, const std::function<void()>& tick)
      : tick_(tick), thumbnails_(images.list().paths.size()), close_(thumbnails_.size()) {
    // An unreadable picture stays blank, and so like no other.
    in_parallel("decoding", std::ssize(thumbnails_),
                [&](int64_t i) { thumbnails_[i] = Thumbnail(images.decode(i)); });
  }

  /// The pictures' lowest frequencies of the cosine transform, [N, 10, 10], with the lowest damped.
  at::Tensor spectra() const {
    constexpr int kSide = 24;
    const at::Tensor greys = at::empty({std::ssize(thumbnails_), kSide, kSide});
    for (auto* next = greys.data_ptr<float>(); const Thumbnail& thumbnail : thumbnails_)
      next = std::ranges::copy(thumbnail.greys_at(kSide), next).out;
    const at::Tensor orders = at::arange(10, at::kFloat).unsqueeze(1);
    const at::Tensor waves =
        (orders * (at::arange(kSide) + 0.5) * (std::numbers::pi / kSide)).cos();
    // A round window hides the rim, which is what a crop loses and a tilt blackens.
    const at::Tensor squares = at::linspace(-1, 1, kSide).square();
    const at::Tensor window = (1 - squares - squares.unsqueeze(1)).clamp_min(0);
    greys.sub_((greys * window).sum({1, 2}, /*keepdim=*/true) / window.sum()).mul_(window);
    return waves.matmul(greys).matmul(waves.t()) * (orders + orders.t()).pow(0.75);
  }

  /// Goes down each picture's neighbours until `patience` of them have been unlike it.
  void follow(const Neighbours& neighbours, int patience, bool looks_for_crops = false) {
    constexpr float kLeastCosineOfCrops = 0.6F;
    const auto cosines = neighbours.cosines.accessor<float, 2>();
    const auto indices = neighbours.indices.accessor<int64_t, 2>();
    std::vector<int32_t> rows(thumbnails_.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<int> failures(rows.size());
    for (int64_t rank = 0; rank < kNeighbours; ++rank) {
      std::erase_if(rows, [&](int32_t row) { return indices[row][rank] < 0; });
      const auto pair_at = [&](int32_t row) -> std::pair<int32_t, int32_t> {
        const auto other = static_cast<int32_t>(indices[row][rank]);
        return {std::min(row, other), std::max(row, other)};
      };
      std::map<Crops, Pairs> pairs;
      for (const int32_t row : rows) {
        const auto [first, second] = pair_at(row);
        if (rank > 1 && close_.root(first) == close_.root(second)) continue;
        const bool may_be_crop =
            looks_for_crops && rank == 0 && cosines[row][rank] >= kLeastCosineOfCrops;
        pairs[may_be_crop ? Crops::kHalf : Crops::kThreeQuarters].emplace(first, second);
      }
      for (const Crops crops : {Crops::kHalf, Crops::kThreeQuarters}) compare(pairs[crops], crops);
      std::erase_if(rows, [&](int32_t row) {
        const auto found = distances_.find(pair_at(row));
        return found != distances_.end() && found->second > kPixelReach &&
               ++failures[row] == patience;
      });
    }
  }

  void compare(const Pairs& pairs, Crops crops) {
    std::vector<Link> links;
    for (const auto& [first, second] : pairs) {
      if (!distances_.contains({first, second})) links.push_back({first, second});
    }
    in_parallel("comparing", std::ssize(links), [&](int64_t i) {
      links[i].distance = static_cast<float>(std::max(
          1 - likeness(thumbnails_[links[i].first], thumbnails_[links[i].second], crops), 0.0));
    });
    for (const auto& [first, second, distance] : links) {
      distances_[{first, second}] = distance;
      if (distance <= kPixelReach / 2) close_.join(first, second);
    }
  }

  std::vector<Link> links() const {
    std::vector<Link> all;
    all.reserve(distances_.size());
    for (const auto& [pair, distance] : distances_)
      all.push_back({pair.first, pair.second, distance});
    return all;
  }

 private:
  void in_parallel(const char* title, int64_t count, const std::function<void(int64_t)>& work) {
    const int64_t chunk = int64_t{128} * pool_.size();
    ProgressBar bar(title, count, /*enabled=*/true);
    for (int64_t begin = 0; begin < count; begin += chunk) {
      const auto one = [&](int64_t i) {
        work(begin + i);
        return FileFacts{};
      };
      survey(std::min(chunk, count - begin), one, pool_, [](int64_t) {});
      if (bar.due()) bar.draw(begin, "pictures");
      tick_();
    }
  }

  const std::function<void()>& tick_;
  std::vector<Thumbnail> thumbnails_;
  std::map<std::pair<int32_t, int32_t>, float> distances_;
  /// Pictures that are already joined by close links need not be compared with each other.
  DisjointSets close_;
  ThreadPool pool_{usable_cores()};
};

}  // namespace

std::vector<Evidence> find_look_alikes(const SampleList& samples, DecodeOptions decode,
                                       const at::Tensor& features,
                                       const std::function<void()>& tick) {
  decode.shrink_to = Thumbnail::kSide;
  PixelSearch search(ImageSource(samples, decode), tick);
  std::vector<Evidence> found(1);
  if (features.defined()) {
    const at::Tensor readable = features.ne(0).any(1, /*keepdim=*/true);
    const Neighbours neighbours =
        nearest_neighbours(l2_normalize((features - features.mean(0)) * readable), kNeighbours);
    search.follow(neighbours, /*patience=*/1, /*looks_for_crops=*/true);
    found.push_back({links_in(neighbours), kFeatureReach, kFeatureGap});
  }
  // Without features, the spectra must find more, and there is time to try.
  const int patience = features.defined() ? 1 : 3;
  const auto follow = [&](const at::Tensor& squares) {
    search.follow(nearest_neighbours(directions_of(squares), kNeighbours), patience);
  };
  const at::Tensor spectra = search.spectra();
  follow(spectra);
  if (!features.defined())
    follow(spectra.slice(1, 0, 5).slice(2, 0, 5));  // a shift changes these least
  // Mirroring changes only the signs of a spectrum, and a quarter turn also transposes it.
  const at::Tensor sizes = spectra.abs();
  follow((sizes + sizes.mT()).triu() + (sizes - sizes.mT()).abs().tril());
  search.compare(successive_files(samples), Crops::kThreeQuarters);
  found[0] = {search.links(), kPixelReach, kPixelGap};
  return found;
}

}  // namespace trainer
