#pragma once

#include "config/rule.h"

// Every key of config.yaml, declared once: KEY(type, name, default, rule, help). The rule has the
// key's range, its traits and when it has an effect. No other list of keys exists.

namespace trainer::rules {

inline constexpr When kIfAugmenting{"!augmentation.no_aug"};
inline constexpr When kIfJittering{"!augmentation.aa or augmentation.force_color_jitter"};
inline constexpr When kIfMixing{
    "augmentation.mixup or augmentation.cutmix or augmentation.cutmix_minmax"};
inline constexpr When kIfTags{"task=multilabel"};
inline constexpr When kIfBinary{"loss.bce_loss or task=multilabel"};
inline constexpr When kIfCycles{"solver.sched=cosine|tanh|poly|linear|wsd"};
inline constexpr When kIfUpdating{"!finetune.probe=only"};
inline constexpr When kIfTeacher{
    "distill.kd_model_name or distill.teacher_checkpoint or distill.teacher_torchscript"};
inline constexpr When kIfTeacherMaps{"distill.teacher_feature_weight"};

}  // namespace trainer::rules

// clang-format off
#define TRAINER_TOP_KEYS(KEY) \
  KEY(double, seed, -1, within(-9e15, 9e15), "Decides every random draw. Truncated to a whole number; -1 is a seed like any other") \
  KEY(Text, device, "auto", kAny, "auto, cpu, cuda or cuda:N. With several ranks, cuda means the GPU of the local rank") \
  KEY(bool, amp, false, kAny, "Mixed precision") \
  KEY(AmpDtype, amp_dtype, AmpDtype::kAuto, kAny | When("amp"), "auto is float16 on a GPU and bfloat16 on a CPU. float16 uses a loss scaler") \
  KEY(bool, tf32, true, kAny, "Lets a GPU round the inputs of float32 products and convolutions to TF32") \
  KEY(Toggle, channels_last, Toggle::kAuto, kAny, "auto uses it on a CPU, and on a GPU with amp or tf32") \
  KEY(bool, fast_kernels, true, kAny, "false runs the model on LibTorch's own kernels") \
  KEY(bool, cuda_graph, true, kAny | kPerRank, "Replays the forward and backward passes as one CUDA graph where that is possible, and logs why not elsewhere") \
  KEY(bool, deterministic, false, kAny, "Selects deterministic GPU algorithms. A CPU run is always deterministic") \
  KEY(int, threads, 0, within(0, 4096) | kPerRank, "Compute threads per rank; 0 takes the rank's share of the cores") \
  KEY(double, dist_timeout, 600, within(1, 1e6), "Seconds to wait for a missing or silent rank") \
  KEY(bool, independent_training, false, kAny, "Each rank trains its own model on all the data, with seed + rank, in the subfolder rank-N") \
  KEY(Text, logger_name, "log", kAny, "The log is <logger_name>.txt") \
  KEY(Text, root_dir, Text{}, kNoEffect, "--folder names the experiment folder") \
  KEY(int, num_gpus, 1, kNoEffect, "The launcher or --nproc sets the number of ranks") \
  KEY(bool, distributed, false, kNoEffect, "The launcher or --nproc sets the number of ranks") \
  KEY(Text, task, "classification", kAny | kShapesModel, "What a label is: classification, multilabel or regression. See [Tasks](tasks.md)")

#define TRAINER_DATA_LOADER_KEYS(KEY) \
  KEY(Path, data_path, "", kAny | kPerRank, "The folder that holds train/ and val/, or [another layout](data.md). Required") \
  KEY(double, holdout, 0, kBelowOne | When("!data_loader.folds"), "Without a val split, this share of each class is held out of training, the same for every seed") \
  KEY(Path, label_file, "", kAny | kPerRank, "A table of paths and labels to train on, instead of the train split. Its paths start at data_path") \
  KEY(Path, class_map, "", kAny | kPerRank, "A file with one class name per line, a table of names and indices, or JSON. Unset: the classes of the training data") \
  KEY(bool, class_balanced, false, kAny | When("!task=regression") | kIfUpdating, "Draws every class equally often, repeating the images of rare ones") \
  KEY(int, batch_size, 32, within(1, 1e6) | kIfUpdating, "Training images per rank and step") \
  KEY(int, vbatch_size, 0, within(0, 1e6), "Evaluation images per rank and step. 0 is 32 on a CPU; on a GPU it is 256 at 224 px, and from 32 to 1024 at other sizes") \
  KEY(int, workers, 0, within(0, 1024) | kPerRank, "Loader threads per rank; 0 picks a number. Results do not depend on it") \
  KEY(bool, exif_orientation, true, kAny | kInherited, "Turns photos upright as their EXIF tag says") \
  KEY(int, max_pixels, 200'000'000, within(1, 1 << 30), "An image with more pixels counts as unreadable") \
  KEY(int, shrink_to, 0, within(0, 65536) | kInherited | kForImages, "Decodes a large photo at 1/2, 1/4 or 1/8 of its size, as long as its short side stays at least this. 0 is off") \
  KEY(CacheKind, cache, CacheKind::kUnset, kAny | kPerRank | kForImages, "Keeps decoded images, for all ranks of a machine. On disk they outlast the run. Results stay the same") \
  KEY(double, cache_gb, 8, within(1e-6, 1e4) | kPerRank | When("data_loader.cache"), "The cache's budget for each split, in GiB. Images beyond it are decoded each time") \
  KEY(Path, cache_dir, "", kAny | kPerRank | When("data_loader.cache=disk"), "The folder of the disk cache, best on a local disk. Unset: cache/ in the experiment") \
  KEY(double, max_unreadable, 0.05, kFraction, "The run stops when more than this share of a split is unreadable") \
  KEY(bool, pin_mem, false, kNoEffect, "Batches for a GPU are always pinned") \
  KEY(bool, prefetcher, true, kNoEffect, "Batches always travel as uint8 and are normalised on the device") \
  KEY(bool, use_multi_epochs_loader, false, kNoEffect, "Loader threads always last for the whole run") \
  KEY(Text, dataset, "imagenet", kNoEffect, "data_path alone decides the data") \
  KEY(Text, train_split, Text{}, kAny | kPerRank | kFindsLabels, "The training split's folder or table below data_path, its value in split_column, or a pattern of folders such as */train. Unset: train") \
  KEY(Text, val_split, Text{}, kAny | kPerRank | kFindsLabels, "The same for validation. Unset: val, valid or validation") \
  KEY(Text, test_split, Text{}, kAny | kPerRank | kFindsLabels, "The same for the test. Unset: test") \
  KEY(int, folds, 0, within(0, 1000) | kFixed, "Cross-validation: divides the training split into this many parts, and validates on one. 0 is off") \
  KEY(int, fold, 0, within(0, 999) | kFixed | When("data_loader.folds"), "The part to validate on, counted from 0") \
  KEY(Text, path_column, Text{}, kAny | kFindsLabels, "The heading of a table's paths. Unset: the column that holds file names") \
  KEY(Texts, label_columns, Texts{}, kAny | kFindsLabels, "The headings of its labels, or patterns of them. One column holds classes or tags, and several hold 0 or 1. column_2 is the second. For shards, a field of the JSON") \
  KEY(Text, label_separator, Text{}, kAny | kFindsLabels | When("!task=regression"), "What stands between the tags in a cell; unset, a comma, a semicolon or a bar. In classification, the class is what comes before it") \
  KEY(CellMeaning, blank_label, CellMeaning::kRefuse, kAny | kFindsLabels, "What a blank in a column of 0 and 1 means. Among classes or numbers, it can only be ignored") \
  KEY(CellMeaning, uncertain_label, CellMeaning::kRefuse, kAny | kFindsLabels | When("!task=regression"), "What a -1 in such a column means. Among classes it is one, unless it is ignored") \
  KEY(Text, split_column, Text{}, kAny | kFindsLabels, "The heading of the training table's column that says which split a row is of") \
  KEY(Texts, split_files, Texts{}, kAny | kFindsLabels | When("!data_loader.split_column"), "Files below data_path that say so instead: lists that are named after their splits, or a table whose last column is the split") \
  KEY(Text, group_column, Text{}, kAny | kFindsLabels | kFixed, "The heading of a column such as the patient. holdout and folds keep each group on one side. Unset: [a usual heading](splits.md#relatives), if there is one") \
  KEY(ClassFrom, class_from, ClassFrom::kUnset, kAny | kFindsLabels, "Where a file's class or number is named, if no table says: in the folder that holds it, the one above that, all its folders from the split down, the first of those, or its own name. Unset: parent") \
  KEY(Texts, ignore, Texts{}, kAny | kFindsLabels, "Patterns of files and folders to leave out, such as [masks, '*_seg.png']. One with a slash starts at data_path") \
  KEY(Text, data_root, Text{}, kAny | kFindsLabels | kForImages, "The folder below data_path in which a table's files are looked for. Unset: all of it") \
  KEY(bool, skip_missing, false, kAny | kFindsLabels, "Leaves out the rows of a table whose file is not there. Otherwise they count as unreadable") \
  KEY(int, first_label, 0, within(0, 1000) | kFindsLabels, "The number of the first class, where labels are indices: in a video list, or in a table with a class_map") \
  KEY(bool, mapped_only, false, kAny | When("data_loader.class_map") | When("task=classification"), "Leaves out the samples of the classes that class_map does not name") \
  KEY(Numbers, value_range, Numbers{}, within(-1e30, 1e30).items(0, 2).in_order() | kInherited | kSetsPixels | kForImages, "The sample values that are black and white. Unset: those of the file's type, and 0 and 1 for floats") \
  KEY(Numbers, background, Numbers{}, within(0, 255).items(0, 1, 3) | kInherited | kSetsPixels | kForImages, "The grey or RGB colour behind transparency. Unset: transparency is dropped") \
  KEY(Path, exclude, "", kAny | kPerRank, "A file of samples to leave out of all splits: a path on each line, or rows of check.csv. Relative paths start at data_path") \
  KEY(Path, corrections, "", kAny | kPerRank, "A table with path and label, whose rows [overrule the data's labels](correcting.md)")

#define TRAINER_MODEL_KEYS(KEY) \
  KEY(Text, name, "resnet50", kAny | kShapesModel, "One that `trainer models` lists, perhaps with the tag of its weights (resnet50.a1_in1k), or hf-hub:owner/name") \
  KEY(bool, pretrained, false, kAny, "Starts from the model's weights on the Hugging Face hub, and takes their preprocessing") \
  KEY(Path, pretrained_path, "", kAny | kPerRank, "The same from a file, a URL or a folder with model.safetensors and config.json") \
  KEY(Path, initial_checkpoint, "", kAny | kPerRank, "Weights to start from, with a snapshot's own preprocessing, else the model's default. It wins over pretrained") \
  KEY(Path, resume, "", kAny | kPerRank, "A snapshot to continue from, applied once. Unset: the folder's newest") \
  KEY(bool, no_resume_opt, false, kAny, "Starts the optimizer afresh, once, when resuming") \
  KEY(int, num_classes, 0, within(0, 1e7) | kShapesModel, "Outputs of the head; 0 takes it from the data or the weights") \
  KEY(GlobalPool, gp, GlobalPool::kUnset, kAny | kShapesModel, "The global pool. Unset: token for most ViTs, map for SigLIP, else avg. tokenavg joins the class token and the patches' mean, and tokenavgmax their maximum too") \
  KEY(int, in_chans, 3, within(1, 3) | kShapesModel, "1 for greyscale input, or 3") \
  KEY(double, drop, 0, kBelowOne | kForBuiltIn | kIfUpdating, "Dropout before the head") \
  KEY(double, drop_path, 0, kBelowOne | kForBuiltIn | kIfUpdating, "Stochastic depth of the last block; it rises linearly from 0") \
  KEY(double, drop_block, 0, kBelowOne | kForDropBlock | kIfUpdating, "DropBlock in the last two stages of a ResNet or CoTNet") \
  KEY(bool, grad_checkpointing, false, kAny | kForBuiltIn | kPreventsGraph | kIfUpdating, "Recomputes each block in the backward pass, to save memory. Results stay the same") \
  KEY(WeightInit, weight_init, WeightInit::kUnset, kAny | kForBuiltIn, "One of Zen-NAS's initialisations. Unset: the model's own") \
  KEY(double, head_init_scale, -1, kAny, "Scales the initial weights of a new head. Negative: 0.001 for VideoMAE, else 1") \
  KEY(double, head_init_bias, 0, kAny, "Is added to the initial bias of a new head") \
  KEY(bool, model_ema, false, kAny | kIfUpdating, "Keeps and evaluates a moving average of the weights") \
  KEY(bool, model_ema_force_cpu, false, kAny | When("model.model_ema"), "Keeps the average in host memory, at the cost of a transfer each update") \
  KEY(double, model_ema_decay, 0.9998, kBelowOne | When("model.model_ema"), "The average's decay per update") \
  KEY(Path, torchscript, "", kAny | kPerRank | kPreventsGraph, "A model saved by torch.jit.script, used instead of a built-in one. Its code is run, so trust it") \
  KEY(Text, plainnet_struct, Text{}, kAny | kShapesModel | kForZen, "The structure string of the model zennet") \
  KEY(Path, plainnet_struct_txt, "", kAny, "A file that holds plainnet_struct") \
  KEY(bool, use_se, false, kAny | kShapesModel | kForZen, "ZenNet: squeeze-excite in every residual unit") \
  KEY(bool, no_BN, false, kAny | kShapesModel | kForZen, "ZenNet: no BatchNorm after the main convolutions") \
  KEY(bool, no_reslink, false, kAny | kShapesModel | kForZen, "ZenNet: no shortcuts") \
  KEY(bool, enable_se, false, kAny | kShapesModel | kForNes, "NES: squeeze-excite in every block") \
  KEY(bool, group_se, false, kAny | kShapesModel | kForNes | When("model.enable_se"), "NES: grouped convolutions in squeeze-excite") \
  KEY(bool, sampling, false, kAny | kShapesModel | kForNes, "NES: stores smaller 1x1 weights and tiles them") \
  KEY(double, up_sampling_ratio, 0.5, within(0.01, 2) | kShapesModel | kForNes | When("model.sampling"), "NES: with sampling, an expansion stores half this share of its outputs") \
  KEY(bool, shortcut_coeff, false, kAny | kShapesModel | kForNes, "NES: learns a weight for each branch and shortcut") \
  KEY(FcCompress, fc_compress, FcCompress::kFull, kAny | kShapesModel | kForNes, "NES: a full head, one in four groups, or one factorised through 320 units") \
  KEY(Text, block_name, "type1", kNoEffect, "name alone decides the blocks") \
  KEY(Texts, model_kwargs, Texts{}, kAny | kShapesModel | kForBuiltIn, "[Arguments](models.md#arguments) of the architecture, such as [depth=6, act_layer=quick_gelu]. They overrule those of the weights' config.json")

#define TRAINER_BN_KEYS(KEY) \
  KEY(bool, bn_tf, false, kAny | kInherited | kForBuiltIn, "TensorFlow's defaults: momentum 0.01 and eps 1e-3") \
  KEY(double, bn_momentum, -1, at_most(1) | kForBuiltIn, "Negative: the model's own") \
  KEY(double, bn_eps, -1, kAny | kInherited | kForBuiltIn, "Negative: the model's own") \
  KEY(bool, sync_bn, false, kAny | kForBuiltIn, "Normalises with the statistics of all ranks' batches") \
  KEY(DistBn, dist_bn, DistBn::kUnset, kAny, "Before each evaluation, reduce averages the ranks' running statistics; otherwise all take rank 0's") \
  KEY(bool, split_bn, false, kAny | kFixed | kForBuiltIn, "A BatchNorm for each of aug_splits; evaluation uses the first")

#define TRAINER_AUGMENTATION_KEYS(KEY) \
  KEY(bool, no_aug, false, kAny | kForImages, "Trains on a resized centre crop, without flips, colour changes or erasing. Mixing stays") \
  KEY(Numbers, scale, (Numbers{0.08, 1.0}), kPositive.items(2).in_order() | kIfAugmenting | When("!augmentation.crop_padding"), "Range of the random crop's share of the area") \
  KEY(Numbers, ratio, (Numbers{0.75, 1.333333333333}), within(1e-3, 1e3).items(2).in_order() | kIfAugmenting | When("!augmentation.crop_padding"), "Range of the random crop's aspect ratio") \
  KEY(int, crop_padding, -1, at_most(4096) | kIfAugmenting, "Replaces the random resized crop: resizes as crop_mode says, pads by this many pixels and crops at random. Negative: off") \
  KEY(double, hflip, 0.5, kFraction | kIfAugmenting, "Probability of a horizontal flip") \
  KEY(double, vflip, 0, kFraction | kIfAugmenting, "Probability of a vertical flip") \
  KEY(double, color_jitter, 0.4, at_most(100) | kIfAugmenting | kIfJittering, "Strength for brightness, contrast and saturation. Off at 0 or less, and with aa") \
  KEY(double, color_jitter_prob, 1, kFraction | kIfAugmenting | kIfJittering, "Probability of colour jitter") \
  KEY(bool, force_color_jitter, false, kAny | When("augmentation.aa"), "Keeps the jitter with aa") \
  KEY(double, grayscale_prob, 0, kFraction | kIfAugmenting, "Probability of turning an image grey") \
  KEY(double, lighting, 0, within(0, 100) | kIfAugmenting, "Deviation of AlexNet's PCA lighting noise; 0.1 is usual") \
  KEY(Text, aa, Text{}, kAny | kIfAugmenting, "A policy: rand-m9-mstd0.5-inc1 and the like, augmix-m3-w3, trivial, or AutoAugment's original, originalr, v0, v0r, imagenet or cifar10") \
  KEY(AaFlavor, aa_flavor, AaFlavor::kAuto, kAny | When("augmentation.aa=rand*"), "Whose RandAugment; auto is cotnet for a magnitude above 10 without mmax") \
  KEY(int, aug_splits, 0, within(0, 16) | kForImages, "Views of each image in a batch: one crop, the first time without colour changes or policy") \
  KEY(int, aug_repeats, 0, within(0, 1024), "Each drawn image comes this often in a row, augmented anew. An epoch keeps its length") \
  KEY(double, reprob, 0, kFraction | kIfAugmenting, "Probability of random erasing") \
  KEY(EraseMode, remode, EraseMode::kConst, kAny | When("augmentation.reprob"), "Fills with the mean, a random colour, or noise") \
  KEY(int, recount, 1, within(1, 1000) | When("augmentation.reprob"), "The most boxes erased in one image") \
  KEY(bool, resplit, false, kAny | When("augmentation.reprob"), "Erases nothing in the first of aug_splits, or else in the first half of a batch") \
  KEY(double, mixup, 0, at_least(0), "Mixup's Beta parameter; 0 is off") \
  KEY(double, cutmix, 0, at_least(0), "Cutmix's Beta parameter; 0 is off") \
  KEY(Numbers, cutmix_minmax, Numbers{}, kFraction.items(0, 2).in_order(), "Turns cutmix on, with box sides in this range of the image's") \
  KEY(double, mixup_prob, 1, kFraction | kIfMixing, "Probability of mixing") \
  KEY(double, mixup_switch_prob, 0.5, kFraction | When("augmentation.mixup") | When("augmentation.cutmix or augmentation.cutmix_minmax"), "Cutmix's share when both are on") \
  KEY(MixMode, mixup_mode, MixMode::kBatch, kAny | kIfMixing, "One draw per batch, pair or image; half keeps one image of each pair") \
  KEY(MixPartner, mixup_partner, MixPartner::kFlip, kAny | kIfMixing, "Mixes with the reversed batch, or with a random permutation of it") \
  KEY(int, mixup_off_epoch, 0, at_least(0) | kIfMixing, "The first epoch without mixing; 0 is never") \
  KEY(TrainInterpolation, train_interpolation, TrainInterpolation::kRandom, kAny, "Unset: as interpolation") \
  KEY(EvalInterpolation, interpolation, EvalInterpolation::kUnset, kAny | kInherited | kOnCard, "For evaluation. Unset: the model's") \
  KEY(int, img_size, -1, at_most(16384) | kInherited, "Side of the input. 0 or less: the model's") \
  KEY(Numbers, input_size, Numbers{}, within(1, 16384).items(0, 2, 3) | kInherited | kOnCard, "[height, width] or [channels, height, width], instead of img_size") \
  KEY(int, progressive_size, 0, within(0, 16384) | kForImages, "Progressive resizing: training starts with images of this height. 0 is off") \
  KEY(int, progressive_epochs, 0, within(0, 1e6) | When("augmentation.progressive_size"), "The epochs over which they grow to the full size; 0 is three quarters of solver.epochs") \
  KEY(double, crop_pct, -1, at_most(4) | kInherited | kOnCard, "Evaluation resizes the short side to img_size / crop_pct. 0 or less: the model's") \
  KEY(CropMode, crop_mode, CropMode::kUnset, kAny | kInherited | kOnCard, "Evaluation crops the centre, squashes the whole picture, or pads it with the mean colour. center_floor rounds the crop's place down, as Transformers does. Unset: the model's") \
  KEY(Numbers, mean, Numbers{}, kFraction.items(0, 1, 3) | kInherited | kOnCard, "Per channel, of pixels in 0..1. Unset: the model's") \
  KEY(Numbers, std, Numbers{}, kPositive.items(0, 1, 3) | kInherited | kOnCard, "Per channel, of pixels in 0..1. Unset: the model's") \
  KEY(int, tta, 0, within(0, 10) | kForImages, "Evaluation averages the logits of this many views: the centre, its mirror image, then the corners likewise") \
  KEY(bool, save_images, false, kAny, "Writes the batch of each log step to train-batch-N.jpg")

#define TRAINER_LOSS_KEYS(KEY) \
  KEY(bool, jsd, false, kAny | When("task=classification") | kIfUpdating, "The ordinary loss on the first of aug_splits, plus 12 times the Jensen-Shannon divergence of all") \
  KEY(double, smoothing, 0.1, kBelowOne | When("!task=regression"), "Label smoothing. For multilabel it goes towards 0.5. There, and with finetune.probe, it is 0 unless given") \
  KEY(bool, bce_loss, false, kAny | When("task=classification"), "Binary cross-entropy for each class") \
  KEY(bool, bce_sum, false, kAny | kIfBinary, "Sums it over the classes instead of averaging") \
  KEY(double, bce_target_thresh, -1, at_most(1) | kIfBinary, "Makes targets above this 1 and the others 0. Negative: off") \
  KEY(double, bce_pos_weight, 1, kPositive | kIfBinary, "The weight of its positive terms") \
  KEY(Numbers, class_weights, Numbers{}, at_least(0), "The training loss's weight for each class") \
  KEY(bool, balanced_weights, false, kAny | When("!task=regression"), "Sets class_weights in inverse proportion to the classes' sizes. For multilabel, sets pos_weights to each class's negatives per positive") \
  KEY(Numbers, pos_weights, Numbers{}, kPositive | kIfTags, "The weight of each class's positive terms, times bce_pos_weight") \
  KEY(bool, asymmetric, false, kAny | kIfTags, "The asymmetric loss, which discounts easy negatives, instead of binary cross-entropy") \
  KEY(double, gamma_neg, 4, within(0, 100) | When("loss.asymmetric"), "Its focusing power for negatives") \
  KEY(double, gamma_pos, 1, within(0, 100) | When("loss.asymmetric"), "Its focusing power for positives") \
  KEY(double, asymmetric_clip, 0.05, kBelowOne | When("loss.asymmetric"), "Its margin: a negative with a lower probability costs nothing") \
  KEY(RegressionLoss, regression, RegressionLoss::kMse, kAny | When("task=regression"), "The loss on the standardised targets") \
  KEY(double, huber_delta, 1, kPositive | When("loss.regression=huber"), "The error, in standard deviations, from which huber is linear")

#define TRAINER_SOLVER_KEYS(KEY) \
  KEY(Text, opt, "sgd", kAny | kShapesOptimizer, "sgd (Nesterov), momentum, adamw, lamb or another of [the optimizers](recipes.md#optimizers), perhaps after lookahead_") \
  KEY(double, opt_eps, 1e-8, kPositive | When("!solver.opt=*sgd|*nesterov|*momentum|*lion"), "The optimizer's epsilon. Unless given, it is 1e-6 for lamb and adadelta, 1e-7 for muon, 1e-10 for rmsproptf and 1e-30 for adafactor") \
  KEY(Numbers, opt_betas, Numbers{}, kBelowOne.items(0, 1, 2), "The decays of the optimizer's two averages, or of the one of rmsprop and adadelta. Unset: its own") \
  KEY(double, momentum, 0.9, kBelowOne | When("solver.opt=*sgd*|*nesterov|*momentum|*rmsprop*|*lars|*muon"), "For the optimizers that have it") \
  KEY(double, weight_decay, 1e-4, at_least(0), "Spares biases, norms, tokens and position embeddings") \
  KEY(double, weight_decay_end, -1, kAny, "Weight decay follows a cosine to this value, update by update. Negative: constant") \
  KEY(double, layer_decay, 1, within(1e-3, 1) | kForBuiltIn, "Each block's learning rate relative to that of the next") \
  KEY(ScheduleKind, sched, ScheduleKind::kStep, kAny, "The learning rate's schedule") \
  KEY(bool, sched_on_updates, false, kAny, "Steps the schedule after each update instead of each epoch") \
  KEY(double, lr, 0.01, at_least(0) | When("!solver.lr_base"), "The learning rate; never scaled by the batch size") \
  KEY(double, lr_base, 0, at_least(0), "Instead of lr: the rate for a global batch of lr_base_size, scaled to the real one. 0 is off") \
  KEY(int, lr_base_size, 256, at_least(1) | When("solver.lr_base"), "The batch that lr_base is for") \
  KEY(LrScale, lr_base_scale, LrScale::kUnset, kAny | When("solver.lr_base"), "Unset: sqrt for optimizers with ada or lamb in their name, else linear") \
  KEY(bool, lr_base_floors, false, kAny | When("solver.lr_base"), "Scales min_lr and warmup_lr as lr_base") \
  KEY(Numbers, lr_noise, Numbers{}, at_least(0).items(0, 1, 2).in_order(), "Start and optional end of learning-rate noise, as shares of epochs") \
  KEY(double, lr_noise_pct, 0.67, within(1e-3, 1) | When("solver.lr_noise"), "The noise's largest relative size") \
  KEY(double, lr_noise_std, 1, kNoEffect, "The noise is a standard normal, cut at lr_noise_pct") \
  KEY(double, lr_cycle_mul, 1, kPositive | kIfCycles, "Each cycle's length relative to the one before. Cosine, tanh, poly, linear and wsd have cycles") \
  KEY(double, lr_cycle_decay, -1, at_most(1) | kIfCycles, "Each cycle's peak relative to the one before. Negative: cosine scales peak and floor by decay_rate, the others nothing") \
  KEY(int, lr_cycle_limit, 1, within(0, 1e4) | kIfCycles, "How many cycles; 0 runs one and restarts during the cooldown") \
  KEY(double, warmup_lr, 1e-4, at_least(0) | When("!solver.warmup_epochs=0 or solver.warmup_steps"), "The learning rate of the first warm-up epoch") \
  KEY(double, min_lr, 1e-5, at_least(0) | When("!solver.sched=step|multistep"), "The floor of plateau and of the schedules with cycles") \
  KEY(int, epochs, 200, within(1, 1e6), "Epochs; with cycles, those of the first") \
  KEY(int, start_epoch, -1, at_most(1e6), "Moves the run to this epoch, once. Negative: unset") \
  KEY(double, decay_epochs, 30, kPositive | When("solver.sched=step"), "Epochs between the decays of step") \
  KEY(Numbers, decay_milestones, (Numbers{90, 180, 270}), kPositive.in_order() | When("solver.sched=multistep"), "The epochs, counted from 1, at whose start multistep decays") \
  KEY(int, warmup_epochs, 3, within(0, 1e6) | When("!solver.warmup_steps"), "Epochs of linear warm-up") \
  KEY(int, warmup_steps, -1, kAny, "Updates of warm-up, instead of warmup_epochs; implies sched_on_updates. Negative: unset") \
  KEY(bool, warmup_prefix, false, kAny | When("!solver.warmup_epochs=0 or solver.warmup_steps"), "The schedule starts after the warm-up, which lengthens the run") \
  KEY(int, cooldown_epochs, 10, within(0, 1e6) | kIfCycles, "Extra epochs at min_lr after the last cycle") \
  KEY(int, patience_epochs, 10, at_least(0) | When("solver.sched=plateau"), "Epochs without progress that plateau sits out") \
  KEY(double, decay_rate, 0.1, within(0, 100) | When("!solver.sched=tanh|linear|wsd") | When("!solver.sched=cosine or solver.lr_cycle_limit"), "The factor of step, multistep and plateau, and between cosine cycles; the power of poly") \
  KEY(int, grad_accum_steps, 1, within(1, 1e4), "Batches per update") \
  KEY(double, clip_grad, -1, kAny, "The clipping threshold; off at 0 or less") \
  KEY(ClipMode, clip_mode, ClipMode::kNorm, kAny | When("solver.clip_grad"), "Clips the global norm, each value, or each unit relative to its weights") \
  KEY(bool, fp16_allreduce, false, kAny, "Sends gradients between ranks as float16") \
  KEY(bool, bf16_allreduce, false, kAny, "Sends gradients between ranks as bfloat16") \
  KEY(int, log_interval, 50, at_least(1), "Updates between log lines") \
  KEY(int, recovery_interval, 0, at_least(0), "A recovery snapshot every N epochs; 0 is off") \
  KEY(int, recovery_steps, 0, at_least(0), "A recovery snapshot every N updates; 0 is off") \
  KEY(double, recovery_minutes, 15, at_least(0), "A recovery snapshot when the newest snapshot is this old; 0 is off") \
  KEY(int, checkpoint_hist, 10, at_least(1), "How many of the best epochs keep their snapshot") \
  KEY(int, early_stop_epochs, 0, at_least(0), "Ends the run after this many epochs without a new best; 0 is off") \
  KEY(int, max_skipped_updates, 50, at_least(1), "Stops the run after this many non-finite updates in a row") \
  KEY(bool, use_swa, false, kAny | kForBuiltIn, "Stochastic weight averaging, into snapshot/model_swa.pth.tar and swa.json") \
  KEY(int, swa_start, 75, at_least(0) | When("solver.use_swa"), "The first epoch, counted from 0, whose final weights are averaged") \
  KEY(int, swa_freq, 1, at_least(1) | When("solver.use_swa"), "Epochs between the averaged weights") \
  KEY(int, save_ckpt_freq, 0, at_least(0), "Keeps snapshot/epoch-N.pth.tar of every Nth epoch for good; 0 is off") \
  KEY(double, wsd_decay, 0.3, within(1e-3, 1) | When("solver.sched=wsd"), "wsd holds the rate, and over this last share of a cycle lowers it to min_lr") \
  KEY(DecayShape, lr_decay_fn, DecayShape::kLinear, kAny | When("solver.sched=wsd"), "How wsd falls. timm's default is 1-sqrt")

#define TRAINER_EVAL_KEYS(KEY) \
  KEY(EvalMetric, eval_metric, EvalMetric::kTop1, kAny | kFixed, "Ranks the epochs, and drives plateau and early stopping. Other tasks default to map and to mae") \
  KEY(bool, during_training, true, kAny, "false evaluates only the last epoch") \
  KEY(Text, normal_class, Text{}, kAny | When("task=classification"), "The class that needs no attention. predict then says whether a picture is [flagged](deploying.md#an-operating-point)") \
  KEY(double, max_miss_rate, 0, kBelowOne | When("eval.normal_class"), "The share of the other classes' pictures that may pass unflagged, such as 0.05. 0 flags what is more likely abnormal than not")

#define TRAINER_FINETUNE_KEYS(KEY) \
  KEY(Text, model_key, Text{}, kAny, "The entry of the weight file that holds the state dict; a|b tries both. Unset: the usual ones") \
  KEY(Text, model_prefix, Text{}, kAny, "Loads only the tensors whose names start with this, and without it") \
  KEY(Path, label_map, "", kAny | kPerRank, "A JSON list of integers: class i takes the file's class label_map[i]") \
  KEY(bool, reset_head, false, kAny, "Starts with a new head even if the file's fits") \
  KEY(Texts, allow_missing, Texts{}, kAny, "Patterns of the model's tensors that the file need not have") \
  KEY(Texts, allow_unexpected, Texts{}, kAny, "Patterns of the file's tensors that the model need not have") \
  KEY(Texts, freeze, Texts{}, kAny | kShapesOptimizer | kIfUpdating, "Patterns of parameters to keep as they are, such as [conv1, 'layer[12]']; a leading ! thaws. Their BatchNorm statistics stay too") \
  KEY(Probe, probe, Probe::kUnset, kAny | kFixed | kForBuiltIn, "[The probe](probe.md): only fits the head on frozen features, and first then goes on to fine-tune") \
  KEY(int, last_blocks, 0, within(0, 1000) | kShapesOptimizer | kIfUpdating | kForBuiltIn, "Only this many of the backbone's [last blocks](probe.md#the-last-blocks) learn, and a plain head at ten times their rate. 0 is all") \
  KEY(double, trunk_noise, 0, within(0, 10) | When("finetune.last_blocks"), "Shifts each channel of a ViT's tokens at random [before the blocks that learn](probe.md#the-last-blocks), by this many of its deviations") \
  KEY(bool, patches, false, kAny, "A head on a ViT's class token takes [the patches' mean and maximum](probe.md#the-patches) too, unless model.gp is set") \
  KEY(bool, blend, false, kAny | When("finetune.probe=first") | When("finetune.last_blocks"), "The model answers with [a blend](probe.md#the-blend) of the probe and the fine-tuned blocks") \
  KEY(double, enough, 0, within(0, 100) | When("finetune.probe=first"), "No fine-tuning follows a probe whose estimate reaches this, in percent: balanced accuracy, mAP or R². 0 is off")

#define TRAINER_DISTILL_KEYS(KEY) \
  KEY(Text, kd_model_name, Text{}, kAny, "The teacher, named as model.name. Without teacher_checkpoint, it has its weights from the hub") \
  KEY(Path, teacher_checkpoint, "", kAny | kPerRank, "The teacher's weights. A snapshot needs no kd_model_name") \
  KEY(Path, teacher_torchscript, "", kAny | kPerRank | kPreventsGraph, "A teacher saved by torch.jit.script. Its code is run, so trust it") \
  KEY(bool, keep_outputs, false, kAny | kForImages | kIfTeacher, "The teacher sees each view of a sample once, and [its outputs are kept](distilling.md#kept-outputs)") \
  KEY(int, views, 3, within(0, 1024) | kForImages | kIfAugmenting | When("distill.keep_outputs or distill.unlabelled"), "How many augmented views each sample has; the epochs take them in turn. 0: a new one each time, with the teacher's output for the plain picture") \
  KEY(Path, unlabelled, "", kAny | kPerRank | kForImages | kIfTeacher, "A folder of pictures that only the teacher labels. It implies keep_outputs") \
  KEY(double, kd_alpha, 0.9, kFraction | kIfTeacher, "The teacher's share of the loss") \
  KEY(double, kd_temperature, 20, within(1e-3, 1e4) | When("!task=regression") | kIfTeacher, "Softens both models' outputs") \
  KEY(int, teacher_step, 1, within(1, 1e6) | kIfTeacher, "The teacher sees a batch in this many chunks, to save memory") \
  KEY(int, teacher_input_image_size, 0, within(0, 8192) | kForImages | kIfTeacher, "The side of the teacher's square input. 0: the student's size") \
  KEY(double, teacher_feature_weight, 0, within(0, 1e6) | kForImages | kShapesOptimizer | kIfTeacher, "The weight of [the loss on the teacher's maps](distilling.md#feature-distillation)") \
  KEY(int, target_downsample_ratio, 16, within(1, 1024) | kShapesOptimizer | kIfTeacherMaps, "The stride of the first map that is compared") \
  KEY(bool, ts_proj_no_bn, false, kAny | kShapesOptimizer | kIfTeacherMaps, "The projections of the student's maps have no BatchNorm") \
  KEY(bool, ts_proj_no_relu, false, kAny | kIfTeacherMaps, "Nor a ReLU") \
  KEY(double, ts_clip, 0, at_least(0) | kIfTeacherMaps, "The teacher's maps are clamped to plus and minus this. 0: off")

#define TRAINER_VIDEO_KEYS(KEY) \
  KEY(int, num_frames, 0, within(0, 1024) | kShapesModel, "Frames in a clip. 0 is 16 if there is a video section, which makes the experiment a [video one](video.md)") \
  KEY(int, sampling_rate, 4, within(1, 1e4) | kInherited | When("!video.sparse_sample"), "The step between a dense clip's frames") \
  KEY(bool, sparse_sample, false, kAny | kInherited, "Takes a frame from each of num_frames equal parts instead. Folders of frames always do") \
  KEY(int, num_sample, 1, within(1, 16), "Augments each decoded clip this often, which multiplies the clips in a step") \
  KEY(int, test_num_segment, 10, within(1, 100), "Clips from each video in a test") \
  KEY(int, test_num_crop, 3, within(1, 10), "Crops of each clip in a test, along the longer side") \
  KEY(bool, final_test, true, kAny, "Ends the run with a test of the best weights, into test.json, predictions.csv and views.csv") \
  KEY(Path, data_root, "", kAny | kPerRank, "Where the lists' relative paths start. Unset: data_path") \
  KEY(Text, fname_tmpl, "img_{:05}.jpg", kAny, "The names of the images in a folder of frames") \
  KEY(int, start_idx, 1, at_least(0), "The number of such a folder's first image") \
  KEY(int, tubelet_size, 2, within(1, 1024) | kShapesModel | kForBuiltIn, "VideoMAE: frames in one token") \
  KEY(double, attn_drop_rate, 0, kBelowOne | kForBuiltIn, "VideoMAE: dropout on the attention weights")
// clang-format on
