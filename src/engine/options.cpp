#include "trainer/engine/options.h"

#include <spdlog/spdlog.h>

#include "trainer/augment/rand_augment.h"
#include "trainer/core/text.h"
#include "trainer/engine/model_source.h"

namespace trainer {
namespace {

constexpr double kMostEpochs = 1e7;

std::array<double, 3> three_channels(const std::vector<double>& values) {
  return {values.front(), values[values.size() / 2], values.back()};
}

Color mean_color(const Config& config) {
  Color color{};
  std::ranges::transform(three_channels(config.augmentation.mean), color.begin(), [](double mean) {
    return static_cast<uint8_t>(std::nearbyint(255 * mean));
  });
  return color;
}

std::optional<double> unless_negative(double value) {
  return value >= 0 ? std::optional(value) : std::nullopt;
}

// Leaves img_size for a square and input_size for any other shape.
void complete_input(Config& config) {
  Config::Augmentation& input = config.augmentation;
  std::vector<double>& size = input.input_size;
  if (input.img_size > 0 && config.set_on_command_line("augmentation.img_size")) size.clear();
  if (size.size() == 3) {
    config.model.in_chans = static_cast<int>(size[0]);
    size.erase(size.begin());
  }
  if (!size.empty()) input.img_size = size[0] == size[1] ? static_cast<int>(size[0]) : -1;
  if (input.img_size > 0) size.clear();
  if (input.progressive_size > input_size(config).height) {
    config.refuse("augmentation.progressive_size", "found {}, but the full size is {}",
                  input.progressive_size, input_size(config).height);
  }
  if (input.train_interpolation == TrainInterpolation::kUnset) {
    input.train_interpolation = input.interpolation == EvalInterpolation::kBilinear
                                    ? TrainInterpolation::kBilinear
                                    : TrainInterpolation::kBicubic;
  }
}

void complete_policy(Config& config) {
  Config::Augmentation& augmentation = config.augmentation;
  if (!augmentation.aa.empty())
    blaming(config, "augmentation.aa", [&] { make_policy(augmentation.aa); });
  if (!augmentation.aa.starts_with("rand")) return;
  const AaFlavor flavor = blaming(config, "augmentation.aa", [&] {
    return RandAugment(augmentation.aa, augmentation.aa_flavor).flavor();
  });
  if (std::exchange(augmentation.aa_flavor, flavor) == AaFlavor::kAuto) {
    spdlog::info("RandAugment {} is {}; augmentation.aa_flavor overrules that", augmentation.aa,
                 flavor == AaFlavor::kCotnet ? "CoTNet's, as its magnitude is above 10" : "timm's");
  }
}

void check_solver(Config& config) {
  config.solver.opt = to_lower(config.solver.opt);
  blaming(config, "solver.opt",
          [&] { Optimizer::check({.name = config.solver.opt, .betas = config.solver.opt_betas}); });
  if (schedule(config, 1, INT32_MAX).total_epochs() > kMostEpochs) {
    config.refuse("solver.lr_cycle_limit", "the cycles come to more than {} epochs", kMostEpochs);
  }
}

// timm's rule.
double batch_scale(const Config::Solver& solver, int64_t global_batch) {
  const bool adaptive =
      solver.opt.find("ada") != std::string::npos || solver.opt.find("lamb") != std::string::npos;
  const double ratio = static_cast<double>(global_batch) / solver.lr_base_size;
  return solver.lr_base_scale == LrScale::kSqrt ||
                 (solver.lr_base_scale == LrScale::kUnset && adaptive)
             ? std::sqrt(ratio)
             : ratio;
}

}  // namespace

void complete_config(Config& config) {
  config.seed = std::trunc(config.seed);
  complete_policy(config);
  check_solver(config);
  resolve_model(config);  // last, as it may download
  complete_input(config);
}

DecodeOptions decode_options(const Config& config) {
  return {config.data_loader.exif_orientation, config.data_loader.max_pixels,
          config.data_loader.shrink_to};
}

Size input_size(const Config& config) {
  const Config::Augmentation& input = config.augmentation;
  if (input.input_size.empty()) return {input.img_size, input.img_size};
  return {static_cast<int>(input.input_size[1]), static_cast<int>(input.input_size[0])};
}

Size training_size(const Config& config, int epoch) {
  const Config::Augmentation& in = config.augmentation;
  const Size full = input_size(config);
  const double epochs =
      in.progressive_epochs > 0 ? in.progressive_epochs : std::floor(0.75 * config.solver.epochs);
  if (in.progressive_size == 0 || epoch >= epochs) return full;
  // In steps of 8 pixels, since each new size has kernels to pick.
  const int height = in.progressive_size +
                     static_cast<int>((full.height - in.progressive_size) * epoch / epochs) / 8 * 8;
  return {std::max(full.width * height / full.height, 1), height};
}

std::vector<int64_t> sample_shape(const Config& config) {
  const Size size = input_size(config);
  if (config.is_video())
    return {config.model.in_chans, config.video.num_frames, size.height, size.width};
  return {config.model.in_chans, size.height, size.width};
}

EvalTransform eval_transform(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  const Interpolation bilinear =
      config.is_video() ? Interpolation::kPlainBilinear : Interpolation::kBilinear;
  return {.size = input_size(config),
          .crop_pct = in.crop_pct,
          .interpolation =
              in.interpolation == EvalInterpolation::kBilinear ? bilinear : Interpolation::kBicubic,
          .mode = in.crop_mode,
          .fill = mean_color(config),
          .views = std::max(in.tta, 1)};
}

TrainTransform train_transform(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  TrainTransform transform{
      .size = input_size(config),
      .scale = {in.scale[0], in.scale[1]},
      .ratio = {in.ratio[0], in.ratio[1]},
      .mode = in.crop_mode,
      .canvas = {.fill = mean_color(config)},
      .hflip = in.hflip,
      .vflip = in.vflip,
      .colors = {.policy = in.aa.empty() ? Policy() : make_policy(in.aa, in.aa_flavor),
                 .jitter = in.aa.empty() || in.force_color_jitter ? in.color_jitter : 0,
                 .jitter_probability = in.color_jitter_prob,
                 .grayscale_probability = in.grayscale_prob,
                 .lighting = in.lighting},
      .views = std::max(in.aug_splits, 1)};
  if (config.is_video()) transform.crop_interpolation = Interpolation::kPlainBilinear;
  if (in.crop_padding >= 0) transform.padding = in.crop_padding;
  if (in.train_interpolation == TrainInterpolation::kBilinear)
    transform.canvas.interpolation = Interpolation::kBilinear;
  if (in.train_interpolation == TrainInterpolation::kBicubic)
    transform.canvas.interpolation = Interpolation::kBicubic;
  return transform;
}

VideoOptions video_options(const Config& config) {
  const Config::Video& video = config.video;
  return {decode_options(config),
          {video.sparse_sample ? ClipSampler::Kind::kSparse : ClipSampler::Kind::kDense,
           video.num_frames, video.sampling_rate},
          blaming(config, "video.fname_tmpl",
                  [&] { return FrameNames(video.fname_tmpl, video.start_idx); })};
}

CollateOptions training_collate_options(const Config& config, at::Device device) {
  const Config::Augmentation& in = config.augmentation;
  return {.device = device,
          .seed = static_cast<int64_t>(config.seed),
          .replace_unreadable = true,
          .mix = {.mixup_alpha = in.mixup,
                  .cutmix_alpha = in.cutmix,
                  .cutmix_minmax = in.cutmix_minmax,
                  .probability = in.mixup_prob,
                  .switch_probability = in.mixup_switch_prob,
                  .mode = in.mixup_mode,
                  .partner = in.mixup_partner,
                  .off_epoch = in.mixup_off_epoch},
          .mix_on_device = !device.is_cpu(),
          .erase = {.probability = in.no_aug ? 0 : in.reprob,
                    .mode = in.remode,
                    .max_count = in.recount,
                    .spare_first_split = in.resplit}};
}

Normalization normalization(const Config& config) {
  return {three_channels(config.augmentation.mean), three_channels(config.augmentation.std),
          config.model.in_chans == 1};
}

ModelOptions model_options(const Config& config) {
  const Config::Model& model = config.model;
  return {
      .num_classes = model.num_classes,
      .channels = model.in_chans,
      .input = input_size(config),
      .pool = model.gp,
      .drop = model.drop,
      .drop_path = model.drop_path,
      .drop_block = model.drop_block,
      .zen = {.structure = model.plainnet_struct,
              .squeeze_excite = model.use_se,
              .batch_norm = !model.no_BN,
              .shortcuts = !model.no_reslink},
      .nes = {.squeeze_excite = model.enable_se,
              .grouped_gate = model.group_se,
              .sampling = model.sampling,
              .up_sampling_ratio = model.up_sampling_ratio,
              .shortcut_coefficients = model.shortcut_coeff,
              .head = model.fc_compress},
      .video = {config.video.num_frames, config.video.tubelet_size, config.video.attn_drop_rate}};
}

BatchNormOverrides batch_norm_overrides(const Config& config, const Group& group) {
  BatchNormOverrides overrides;
  if (config.bn.bn_tf) overrides = {.momentum = 0.01, .eps = 1e-3};
  if (config.bn.bn_momentum >= 0) overrides.momentum = config.bn.bn_momentum;
  if (config.bn.bn_eps >= 0) overrides.eps = config.bn.bn_eps;
  if (config.bn.sync_bn) overrides.group = group;
  return overrides;
}

CriterionOptions criterion_options(const Config& config) {
  const Config::Loss& loss = config.loss;
  CriterionOptions options{.smoothing = loss.smoothing,
                           .class_weights = loss.class_weights,
                           .consistent_views = loss.jsd ? config.augmentation.aug_splits : 1,
                           .teacher_share = config.distill.kd_alpha,
                           .temperature = config.distill.kd_temperature};
  if (loss.bce_loss)
    options.binary = {loss.bce_sum, unless_negative(loss.bce_target_thresh), loss.bce_pos_weight};
  return options;
}

OptimizerOptions optimizer_options(const Config& config, const Classifier& model) {
  const Config::Solver& solver = config.solver;
  OptimizerOptions options{solver.opt, solver.momentum, solver.opt_eps, solver.opt_betas,
                           model.conventions().undecayed};
  if (solver.layer_decay == 1) return options;
  for (const auto& [name, distance] : model.distances_from_head())
    options.lr_scales[name] = std::pow(solver.layer_decay, distance);
  return options;
}

Schedule schedule(const Config& config, int64_t global_batch, int64_t updates_per_epoch) {
  const Config::Solver& solver = config.solver;
  const bool scaled = solver.lr_base > 0;
  const double scale = batch_scale(solver, global_batch);
  const double floor_scale = scaled && solver.lr_base_floors ? scale : 1;
  return {.kind = solver.sched,
          .epochs = solver.epochs,
          .updates_per_epoch = updates_per_epoch,
          .by_update = solver.sched_on_updates || solver.warmup_steps >= 0,
          .lr = scaled ? solver.lr_base * scale : solver.lr,
          .min_lr = solver.min_lr * floor_scale,
          .warmup_lr = solver.warmup_lr * floor_scale,
          .warmup_epochs = solver.warmup_epochs,
          .warmup_updates =
              solver.warmup_steps >= 0 ? std::optional<int64_t>(solver.warmup_steps) : std::nullopt,
          .warmup_prefix = solver.warmup_prefix,
          .cooldown_epochs = solver.cooldown_epochs,
          .decay_epochs = solver.decay_epochs,
          .milestones = solver.decay_milestones,
          .decay_rate = solver.decay_rate,
          .cycle_mul = solver.lr_cycle_mul,
          .cycle_decay = unless_negative(solver.lr_cycle_decay),
          .cycle_limit = solver.lr_cycle_limit,
          .patience_epochs = solver.patience_epochs,
          .lower_is_better = config.eval.eval_metric == EvalMetric::kLoss,
          .noise_range = solver.lr_noise,
          .noise_limit = solver.lr_noise_pct,
          .seed = static_cast<int64_t>(config.seed),
          .weight_decay = solver.weight_decay,
          .final_weight_decay = unless_negative(solver.weight_decay_end)};
}

Json preprocessing(const Config& config) {
  const Config::Augmentation& input = config.augmentation;
  const auto by_channel = [&](const std::vector<double>& values) {
    const std::array<double, 3> rgb = three_channels(values);
    return config.model.in_chans == 3 ? Json(rgb) : Json::array({(rgb[0] + rgb[1] + rgb[2]) / 3});
  };
  return {{"input_size", sample_shape(config)}, {"interpolation", name_of(input.interpolation)},
          {"crop_pct", input.crop_pct},         {"crop_mode", name_of(input.crop_mode)},
          {"mean", by_channel(input.mean)},     {"std", by_channel(input.std)}};
}

}  // namespace trainer
