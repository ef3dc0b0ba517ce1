#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include "checkpoint/checksums.h"
#include "checkpoint/pth.h"

namespace trainer {

void write_pth(const c10::IValue& value, const ByteSink& sink) {
  std::string pickle;
  // Tagged containers would need TorchScript's helpers, which weights_only=True refuses.
  torch::jit::Pickler pickler([&](const char* data, size_t size) { pickle.append(data, size); },
                              nullptr, nullptr, nullptr, nullptr, /*tag_aggregates=*/false);
  pickler.protocol();
  pickler.pushIValue(value);
  pickler.stop();
  for (const at::Tensor& tensor : pickler.tensorData())
    TORCH_CHECK(tensor.is_cpu(), "a tensor to be written is on ", tensor.device(),
                ", not on the host");

  caffe2::serialize::PyTorchStreamWriter archive([&](const void* data, size_t size) {
    sink({static_cast<const char*>(data), size});
    return size;
  });
  std::string checksums;
  const auto add = [&](const std::string& record, std::string_view bytes) {
    archive.writeRecord(record, bytes.data(), bytes.size());
    checksums += checksum_line(record, bytes) + '\n';
  };
  add("data.pkl", pickle);
  add("byteorder", "little");
  for (size_t i = 0; i < pickler.tensorData().size(); ++i) {
    const c10::Storage& storage = pickler.tensorData()[i].storage();
    add(fmt::format("data/{}", i), {static_cast<const char*>(storage.data()), storage.nbytes()});
  }
  archive.writeRecord(kChecksumRecord, checksums.data(), checksums.size());
  archive.writeEndOfFile();
}

}  // namespace trainer
