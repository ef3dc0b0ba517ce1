#include "onnx/session.h"

#include <onnxruntime_cxx_api.h>

#include "core/error.h"

namespace trainer::onnx {
namespace {

constexpr auto kElementTypes = std::to_array<std::pair<at::ScalarType, ONNXTensorElementDataType>>(
    {{at::kFloat, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
     {at::kDouble, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
     {at::kByte, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
     {at::kBool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL}});
using ElementType = decltype(kElementTypes)::value_type;

Session::Outputs run_in(Ort::Session& session, const at::Tensor& input) {
  const at::Tensor dense = input.contiguous();
  const Ort::Value given = Ort::Value::CreateTensor(
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), dense.data_ptr(),
      dense.nbytes(), dense.sizes().data(), dense.dim(),
      std::ranges::find(kElementTypes, dense.scalar_type(), &ElementType::first)->second);
  const std::string input_name = session.GetInputNames().at(0);
  const char* input_text = input_name.c_str();
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> texts;
  texts.reserve(names.size());
  for (const std::string& name : names) texts.push_back(name.c_str());
  Session::Outputs outputs;
  size_t index = 0;
  for (Ort::Value& value :
       session.Run(Ort::RunOptions(), &input_text, &given, 1, texts.data(), texts.size())) {
    const auto info = value.GetTensorTypeAndShapeInfo();
    const at::ScalarType type =
        std::ranges::find(kElementTypes, info.GetElementType(), &ElementType::second)->first;
    outputs[names[index++]] =
        at::from_blob(value.GetTensorMutableRawData(), info.GetShape(), type).clone();
  }
  return outputs;
}

template <class Work>
auto naming_onnx_runtime(const Work& work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    throw Error("ONNX Runtime cannot run the model: {}", error.what());
  }
}

template <class... Source>
Session open_session(int threads, const Source&... source) {
  return naming_onnx_runtime([&] {
    static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "trainer");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(threads);
    // LibTorch's threads take turns with these.
    options.AddConfigEntry("session.force_spinning_stop", "1");
    const auto session = std::make_shared<Ort::Session>(environment, source..., options);
    return Session{[session](const at::Tensor& input) {
      return naming_onnx_runtime([&] { return run_in(*session, input); });
    }};
  });
}

}  // namespace

bool can_run() { return true; }

Session Session::of_file(const fs::path& file, int threads) {
  return open_session(threads, file.c_str());
}

Session Session::of_bytes(std::string_view model, int threads) {
  return open_session(threads, static_cast<const void*>(model.data()), model.size());
}

}  // namespace trainer::onnx
