// Included by the engine's ggml-cuda.cu: see cmake/engine_hooks.py.
//
// CUDA takes memory for scratch space, cuBLAS and kernels only when a step first needs them, and by
// then another program may have filled the card. The engine would abort. With our hook it throws,
// and this turns that into one failed step.
#pragma once

static ggml_status ggml_backend_cuda_graph_compute(ggml_backend_t backend, ggml_cgraph* cgraph);

namespace llamarunner::hooks {

// Whether this thread is one of those that `ggml_cuda_lock_counter` counts.
static thread_local bool isCapturing = false;

static void abandonCapture(ggml_backend_cuda_context& context) {
  cudaGraph_t unfinished = nullptr;
  if (cudaStreamEndCapture(context.stream(), &unfinished) == cudaSuccess && unfinished)
    (void)cudaGraphDestroy(unfinished);
  isCapturing = false;
  const std::scoped_lock lock(ggml_cuda_lock);
  if (--ggml_cuda_lock_counter == 0) ggml_cuda_lock_cv.notify_all();
}

// The engine assumes that a cuBLAS handle has a workspace, but allocating that may have failed.
static void dropHalfMadeHandles(ggml_backend_cuda_context& context) {
  for (int stream = 0; stream < GGML_CUDA_MAX_STREAMS; ++stream) {
    cublasHandle_t& handle = context.cublas_handles[context.device][stream];
    if (!handle || context.cublas_workspaces[context.device][stream]) continue;
    (void)cublasDestroy(handle);
    handle = nullptr;
  }
}

static ggml_status computeOrFail(ggml_backend_t backend, ggml_cgraph* graph) {
  try {
    return ggml_backend_cuda_graph_compute(backend, graph);
  } catch (const std::runtime_error&) {
    auto& context = *static_cast<ggml_backend_cuda_context*>(backend->context);
    context.curr_stream_no = 0;
    if (isCapturing) abandonCapture(context);
    // Kernels that were launched must not write to the cache after it has been rolled back.
    if (cudaStream_t stream = context.streams[context.device][0])
      (void)cudaStreamSynchronize(stream);
#ifdef USE_CUDA_GRAPH
    context.cuda_graphs.clear();
#endif
    dropHalfMadeHandles(context);
    (void)cudaGetLastError();
    return GGML_STATUS_ALLOC_FAILED;
  }
}

}  // namespace llamarunner::hooks
