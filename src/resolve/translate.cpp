#include "resolve/translate.h"

#include "config/inputs.h"
#include "config/keys.h"
#include "core/scores.h"

namespace trainer {
namespace {

std::optional<double> unless_negative(double value) {
  return value >= 0 ? std::optional(value) : std::nullopt;
}

Color mean_color(const InputSpec& input) {
  Color color{};
  std::ranges::transform(input.normalization().mean, color.begin(), [](double mean) {
    return static_cast<uint8_t>(std::nearbyint(255 * mean));
  });
  return color;
}

EvalTransform eval_transform_of(const Config& config, const InputSpec& input) {
  const Interpolation bilinear =
      config.is_video() ? Interpolation::kPlainBilinear : Interpolation::kBilinear;
  return {.size = input.size,
          .crop_pct = input.crop_pct,
          .interpolation = input.interpolation == EvalInterpolation::kBilinear
                               ? bilinear
                               : Interpolation::kBicubic,
          .mode = input.crop_mode,
          .fill = mean_color(input),
          .views = std::max(config.augmentation.tta, 1)};
}

TrainTransform train_transform_of(const Config& config, const InputSpec& input) {
  const Config::Augmentation& in = config.augmentation;
  TrainTransform transform{
      .size = input.size,
      .scale = {in.scale[0], in.scale[1]},
      .ratio = {in.ratio[0], in.ratio[1]},
      .mode = input.crop_mode,
      .canvas = {.fill = mean_color(input)},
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
  const TrainInterpolation interpolation = train_interpolation_of(config, input);
  if (interpolation == TrainInterpolation::kBilinear)
    transform.canvas.interpolation = Interpolation::kBilinear;
  if (interpolation == TrainInterpolation::kBicubic)
    transform.canvas.interpolation = Interpolation::kBicubic;
  return transform;
}

CollateOptions collate_options_of(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  return {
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
      .erase = {.probability = in.no_aug ? 0 : in.reprob,
                .mode = in.remode,
                .max_count = in.recount,
                .spare_first_split = in.resplit},
      .keyed = {.count = config.keeps_teacher_outputs() && !in.no_aug ? config.distill.views : 0}};
}

bool has_few_views(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  const bool only_flips = in.crop_padding == 0 && in.aa.empty() && in.color_jitter == 0 &&
                          in.lighting == 0 && in.reprob == 0 &&
                          in.train_interpolation != TrainInterpolation::kRandom;
  return !config.is_video() && (in.no_aug || only_flips) && !collate_options_of(config).mix.on();
}

VideoOptions video_spec(const Config& config) {
  const Config::Video& video = config.video;
  return {decode_options_of(config.data_loader),
          {video.sparse_sample ? ClipSampler::Kind::kSparse : ClipSampler::Kind::kDense,
           video.num_frames, video.sampling_rate},
          Origins(config).blaming("video.fname_tmpl",
                                  [&] { return FrameNames(video.fname_tmpl, video.start_idx); })};
}

LossSpec loss_spec(const Config& config) {
  const Config::Loss& loss = config.loss;
  LossSpec spec{.criterion = {.smoothing = loss.smoothing,
                              .class_weights = loss.class_weights,
                              .consistent_views = loss.jsd ? config.augmentation.aug_splits : 1,
                              .teacher_share = config.distill.kd_alpha,
                              .temperature = config.distill.kd_temperature},
                .positive_weights = loss.pos_weights,
                .regression = loss.regression,
                .huber_delta = loss.huber_delta};
  if (loss.bce_loss || task_of(config).labels == LabelKind::kTags)
    spec.criterion.binary = {loss.bce_sum, unless_negative(loss.bce_target_thresh),
                             loss.bce_pos_weight};
  if (loss.asymmetric) spec.asymmetric = {loss.gamma_neg, loss.gamma_pos, loss.asymmetric_clip};
  return spec;
}

Schedule schedule_of(const Config& config, double lr) {
  const Config::Solver& solver = config.solver;
  return {.kind = solver.sched,
          .epochs = solver.epochs,
          .by_update = solver.sched_on_updates || solver.warmup_steps >= 0,
          .lr = solver.lr_base > 0 ? solver.lr_base : lr,
          .min_lr = solver.min_lr,
          .warmup_lr = solver.warmup_lr,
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
          .lower_is_better = kind_of_score(name_of(config.eval.eval_metric)).lower_is_better,
          .noise_range = solver.lr_noise,
          .noise_limit = solver.lr_noise_pct,
          .seed = static_cast<int64_t>(config.seed),
          .weight_decay = solver.weight_decay,
          .final_weight_decay = unless_negative(solver.weight_decay_end),
          .decay_share = solver.wsd_decay,
          .decay_shape = solver.lr_decay_fn};
}

std::optional<at::ScalarType> allreduce_dtype_of(const Config::Solver& solver) {
  if (solver.fp16_allreduce) return at::kHalf;
  if (solver.bf16_allreduce) return at::kBFloat16;
  return std::nullopt;
}

std::optional<std::string> graph_obstacle_of(const Config& config) {
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kPreventsGraph) && !config.has_default(key.name)) return key.name;
  }
  return std::nullopt;
}

int teachers_side(const Config& config) {
  return config.has_teacher() ? config.distill.teacher_input_image_size : 0;
}

}  // namespace

const TaskEntry& task_of(const Config& config) {
  return Origins(config).blaming("task",
                                 [&]() -> const TaskEntry& { return find_task(config.task); });
}

ProgressiveResize progression_of(const Config& config) {
  const Config::Augmentation& in = config.augmentation;
  return {in.progressive_size, in.progressive_epochs > 0 ? in.progressive_epochs
                                                         : std::floor(0.75 * config.solver.epochs)};
}

TrainInterpolation train_interpolation_of(const Config& config, const InputSpec& input) {
  if (config.augmentation.train_interpolation != TrainInterpolation::kUnset)
    return config.augmentation.train_interpolation;
  return input.interpolation == EvalInterpolation::kBilinear ? TrainInterpolation::kBilinear
                                                             : TrainInterpolation::kBicubic;
}

DataSpec data_spec(const Config& config) { return data_spec(config, task_of(config).labels); }

DataSpec data_spec(const Config& config, const ModelSpec& model) {
  DataSpec spec = data_spec(config);
  spec.listed_classes = static_cast<int>(model.options.num_classes);
  return spec;
}

ComputeSpec compute_spec(const Config& config) {
  return {.origins = Origins(config),
          .device = config.device,
          .amp = config.amp,
          .amp_dtype = config.amp_dtype,
          .tf32 = config.tf32,
          .channels_last = config.channels_last,
          .fast_kernels = config.fast_kernels,
          .cuda_graph = config.cuda_graph,
          .deterministic = config.deterministic,
          .threads = config.threads,
          .workers = config.data_loader.workers,
          .evaluation_views = config.data_loader.vbatch_size,
          .timeout_seconds = config.dist_timeout,
          .independent = config.independent_training,
          .needs_float_input = (config.has_teacher() && !config.keeps_teacher_outputs()) ||
                               !config.distill.teacher_torchscript.empty() ||
                               !config.model.torchscript.empty(),
          .is_scripted = !config.model.torchscript.empty(),
          .teachers_side = teachers_side(config),
          .optimizer = config.solver.opt,
          .folder = config.folder};
}

ModelSpec model_spec(const Config& config) {
  const Config::Model& model = config.model;
  const Config::Finetune& finetune = config.finetune;
  ModelSpec spec{.origins = Origins(config),
                 .name = model.name,
                 .script = model.torchscript,
                 .options = {.num_classes = model.num_classes,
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
                             .video = {.tubelet = config.video.tubelet_size,
                                       .attention_drop = config.video.attn_drop_rate},
                             .arguments = model.model_kwargs},
                 .input = input_spec(config),
                 .weights = {.pretrained = model.pretrained,
                             .pretrained_path = model.pretrained_path,
                             .initial_checkpoint = model.initial_checkpoint,
                             .model_key = finetune.model_key,
                             .label_map = finetune.label_map,
                             .adapt = {.prefix = finetune.model_prefix,
                                       .reset_head = finetune.reset_head,
                                       .allow_missing = finetune.allow_missing,
                                       .allow_unexpected = finetune.allow_unexpected}},
                 .syncs_batch_norm = config.bn.sync_bn,
                 .batch_norm_splits = config.bn.split_bn ? config.augmentation.aug_splits : 0,
                 .checkpointing = model.grad_checkpointing,
                 .seed = static_cast<int64_t>(config.seed),
                 .init = model.weight_init,
                 .head_scale = model.head_init_scale,
                 .head_bias = model.head_init_bias,
                 // A batch's statistics would move the features from under the probe's head.
                 .freezes_batch_norms =
                     finetune.probe == Probe::kFirst && !config.bn.sync_bn && !config.bn.split_bn,
                 .last_blocks = finetune.last_blocks,
                 .trunk_noise = finetune.trunk_noise,
                 .frozen = finetune.freeze};
  if (config.bn.bn_tf) spec.batch_norm = {.momentum = 0.01, .eps = 1e-3};
  if (config.bn.bn_momentum >= 0) spec.batch_norm.momentum = config.bn.bn_momentum;
  if (config.bn.bn_eps >= 0) spec.batch_norm.eps = config.bn.bn_eps;
  return spec;
}

DecodeOptions decode_options_of(const Config::DataLoader& data) {
  DecodeOptions options{data.exif_orientation, data.max_pixels, data.shrink_to};
  if (!data.value_range.empty()) options.value_range = {data.value_range[0], data.value_range[1]};
  if (const std::vector<double>& color = data.background; !color.empty()) {
    const auto level = [&](size_t i) {
      return static_cast<uint8_t>(std::lround(color[i % color.size()]));
    };
    options.background = {level(0), level(1), level(2)};
  }
  return options;
}

LoaderSpec loader_spec(const Config& config, const InputSpec& input) {
  const Config::DataLoader& data = config.data_loader;
  InputSpec loaded = input;
  if (const int side = teachers_side(config); side > input.size.width) loaded.size = {side, side};
  return {.decode = decode_options_of(data),
          .train = train_transform_of(config, loaded),
          .eval = eval_transform_of(config, input),
          .augments = !config.augmentation.no_aug,
          .video = config.is_video() ? std::optional(video_spec(config)) : std::nullopt,
          .clips_per_decode = config.video.num_sample,
          .test_segments = config.video.test_num_segment,
          .test_crops = config.video.test_num_crop,
          .collate = collate_options_of(config),
          .repeats = std::max(config.augmentation.aug_repeats, 1),
          .balanced = data.class_balanced,
          .progression = progression_of(config),

          .max_unreadable = data.max_unreadable,
          .cache = data.cache,
          .cache_bytes = std::llround(data.cache_gb * (1 << 30)),
          .cache_folder = data.cache_dir.empty() ? config.folder / "cache" : data.cache_dir};
}

SolverSpec solver_spec(const Config& config, double lr, GlobalPool pool) {
  const Config::Solver& solver = config.solver;
  // timm's rule.
  const bool adaptive =
      solver.opt.find("ada") != std::string::npos || solver.opt.find("lamb") != std::string::npos;
  return {.origins = Origins(config),
          .seed = static_cast<int64_t>(config.seed),
          .batch_size = config.data_loader.batch_size,
          .batch_unit = config.augmentation.mixup_mode == MixMode::kHalf ? 2 : 1,
          .accumulation = solver.grad_accum_steps,
          .loss = loss_spec(config),
          .optimizer = {solver.opt, solver.momentum, solver.opt_eps, solver.opt_betas},
          .layer_decay = solver.layer_decay,
          // The patches' maxima are large, and a quick head on them would leave the blocks idle.
          .head_lr_scale = config.finetune.last_blocks == 0
                               ? 1.0
                               : (pool == GlobalPool::kTokenAvgMax ? 2.0 : 10.0),
          .has_few_views = has_few_views(config),
          .clip = {solver.clip_grad, solver.clip_mode},
          .allreduce_dtype = allreduce_dtype_of(solver),
          .ema_decay =
              config.model.model_ema ? std::optional(config.model.model_ema_decay) : std::nullopt,
          .ema_on_host = config.model.model_ema_force_cpu,
          .keeps_swa = solver.use_swa,
          .cuda_graph = config.cuda_graph,
          .graph_obstacle = graph_obstacle_of(config),
          .syncs_batch_norm = config.bn.sync_bn,
          .teacher = {},
          .schedule = schedule_of(config, lr),
          .rates_batch = solver.lr_base > 0 ? solver.lr_base_size : 0,
          .scales_by_root = solver.lr_base_scale == LrScale::kSqrt ||
                            (solver.lr_base_scale == LrScale::kUnset && adaptive),
          .scales_floors = solver.lr_base_floors};
}

RunSpec run_spec(const Config& config) {
  const Config::Solver& solver = config.solver;
  return {
      .origins = Origins(config),
      .folder = config.folder,
      .logger_name = config.logger_name,
      .log_interval = solver.log_interval,
      .saves_images = config.augmentation.save_images,
      .recovery_epochs = solver.recovery_interval,
      .recovery_updates = solver.recovery_steps,
      .recovery_minutes = solver.recovery_minutes,
      .kept_best = solver.checkpoint_hist,
      .kept_interval = solver.save_ckpt_freq,
      .metric = config.eval.eval_metric,
      .scores_each_epoch = config.eval.during_training,
      .needs_test = config.is_video() || !config.data_loader.test_split.empty(),
      .early_stop_epochs = solver.early_stop_epochs,
      .max_skipped_updates = solver.max_skipped_updates,
      .averages_statistics = config.bn.dist_bn == DistBn::kReduce,
      .swa_start = solver.use_swa ? std::optional(solver.swa_start) : std::nullopt,
      .swa_interval = solver.swa_freq,
      .probe = config.finetune.probe,
      .enough = config.finetune.probe == Probe::kFirst ? config.finetune.enough : 0,
      .blends = config.finetune.blend,
      .normal_class = task_of(config).labels == LabelKind::kClass ? config.eval.normal_class : "",
      .max_miss_rate = config.eval.max_miss_rate,
      .inputs = input_files(config)};
}

Labelling labelling_of(const Config& config, const ClassNames& classes) {
  return {task_of(config).labels, classes, config.data_loader.data_path,
          config.data_loader.corrections};
}

}  // namespace trainer
