// Lets an exception on one of ggml's compute threads end the graph on all of them, and reach the
// thread that asked for it. A hook includes this in ggml-cpu.c, so it is C.
#pragma once

#include "hooks/barrier.h"

// graph_failure.cpp defines these. `plan` tells apart the graphs that are being computed.
enum { kComputed, kThrew, kLeft };
int llamarunner_try_graph(void (*compute)(void*), void* thread, const void* plan);
void llamarunner_leave_graph(void);
void llamarunner_rethrow_failure(const void* plan);

static thread_ret_t compute_nodes(void* thread);

static void try_nodes(void* thread) { compute_nodes(thread); }

static void compute_or_fail(struct ggml_compute_state* thread) {
  struct ggml_threadpool* pool = thread->threadpool;
  const int threads = atomic_load(&pool->n_graph) & GGML_THREADPOOL_N_THREADS_MASK;
  const int outcome = llamarunner_try_graph(try_nodes, thread, pool->cplan);
  if (outcome == kComputed) return;
  // The others hear of it at their next barrier, and leave.
  if (outcome == kThrew) wait_at_barrier(&pool->n_barrier, &pool->n_barrier_passed, threads, true);
  // No new graph may start until every thread has left this one.
  wait_at_barrier(&pool->n_barrier, &pool->n_barrier_passed, threads, false);
  if (thread->ith == 0) pool->ec = GGML_STATUS_FAILED;
}
