// The extension module. llamarunner/_native.pyi describes it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/error.h"
#include "base/large_buffer.h"
#include "base/log.h"
#include "devices/devices.h"
#include "jobs/state_file.h"
#include "model/quantize.h"
#include "ops/kernel_registry.h"
#include "python/containers.h"
#include "runtime/engine.h"

namespace py = pybind11;
using namespace llamarunner;

namespace {

// Engine text may be cut inside a character, or quote a path that is not UTF-8.
py::str lenientText(const std::string& text) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

py::object pythonError(const Error& error) {
  const py::object path = error.path().empty() ? py::object(py::none()) : lenientText(error.path());
  return py::module_::import("llamarunner._errors")
      .attr("error_from_code")(error.code(), lenientText(error.what()), path, error.details());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
void translateError(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const py::object exception = pythonError(error);
    py::set_error(py::type::of(exception), exception);
  }
}

// Lends its bytes to Python without a copy.
struct Blob {
  Bytes bytes;
};

py::object poll(Call& call) {
  std::optional<Reply> reply = call.poll();
  if (!reply) return py::none();
  if (reply->error) throw Error(*reply->error);
  const py::object blob = reply->blob.empty() ? py::none() : py::cast(Blob{std::move(reply->blob)});
  return py::make_tuple(py::bytes(reply->body), blob, reply->last);
}

std::shared_ptr<Source> sourceFromBuffer(std::string name, const py::buffer& buffer) {
  const py::buffer_info view = buffer.request();
  const py::gil_scoped_release unlocked;
  const auto* first = static_cast<const uint8_t*>(view.ptr);
  return std::make_shared<Source>(std::move(name),
                                  Bytes(first, first + (view.size * view.itemsize)));
}

// `bytes(buffer)` would keep the GIL while it copies.
py::bytes copyBytes(const py::buffer& buffer) {
  const py::buffer_info view = buffer.request();
  const auto size = static_cast<size_t>(view.size * view.itemsize);
  py::bytes copy(nullptr, size);
  char* const target = PyBytes_AS_STRING(copy.ptr());
  {
    const py::gil_scoped_release unlocked;
    preferHugePages(target, size);
    std::copy_n(static_cast<const char*>(view.ptr), size, target);
  }
  return copy;
}

// Copying the parameters of a large call takes long enough to hold up other threads.
CallPtr submit(Engine& engine, const std::string& method, const py::bytes& params,
               std::shared_ptr<Source> source, CacheScope scope) {
  constexpr size_t kQuickToCopy = size_t{1} << 20;
  const std::string_view text = params;
  std::optional<py::gil_scoped_release> unlocked;
  if (text.size() > kQuickToCopy) unlocked.emplace();
  return engine.submit(method, std::string(text), std::move(source), std::move(scope));
}

py::list logLines() {
  py::list lines;
  for (const auto& [level, text] : drainLog())
    lines.append(py::make_tuple(level, lenientText(text)));
  return lines;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  startEngineLibrary();
  registerKernels();
  py::register_local_exception_translator(translateError);

  py::class_<Doorbell, std::shared_ptr<Doorbell>>(module, "Doorbell")
      .def(py::init())
      .def("fileno", &Doorbell::descriptor)
      .def("ring", &Doorbell::ring)
      .def("drain", &Doorbell::drain);

  py::class_<Blob>(module, "Blob", py::buffer_protocol()).def_buffer([](Blob& blob) {
    return py::buffer_info(blob.bytes.data(), std::ssize(blob.bytes));
  });

  py::class_<Call, CallPtr>(module, "Call")
      .def("poll", poll)
      .def("watch", &Call::watch)
      .def("cancel", &Call::cancel);

  py::class_<Source, std::shared_ptr<Source>>(module, "Source")
      .def(py::init<std::string, const std::vector<int>&, int64_t>())
      .def(py::init(&sourceFromBuffer));

  py::class_<Engine>(module, "Engine")
      .def(py::init<std::string, std::shared_ptr<Source>>())
      .def("loading", &Engine::loading)
      .def("submit", submit)
      .def("close", &Engine::close);

  // It keeps the GIL, which is safe because the threads that it waits for never want it.
  module.def("close_engines", Engine::closeAll);
  module.attr("STATE_SIGNATURE") = py::bytes(StateFile::kSignature);
  module.def("copy_bytes", copyBytes);
  module.def("copy_containers", copyContainers);
  module.def("measure_plain_json", measurePlainJson);
  module.def("drain_log", logLines);
  module.def("has_gpu_backend", hasGpuBackend);
  module.def("machine_info", [] { return toJson(machineInfo()); }, Unlocked());
  module.def("quantization_types", quantizationTypes);
  module.def("quantize", quantize, Unlocked());
}
