#include "core/error.h"
#include "onnx/session.h"

namespace trainer::onnx {

bool can_run() { return false; }

Session Session::of_file(const fs::path& /*file*/, int threads) { return of_bytes("", threads); }

Session Session::of_bytes(std::string_view /*model*/, int /*threads*/) {
  throw InputError("this build has no ONNX Runtime; scripts/build.sh makes one that has");
}

}  // namespace trainer::onnx
