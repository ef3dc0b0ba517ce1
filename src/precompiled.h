// The headers that most of the LibTorch code needs. Parsing them once saves 20 seconds a file.
#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <fmt/std.h>
#include <spdlog/spdlog.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/nn/module.h>

#include <nlohmann/json.hpp>
