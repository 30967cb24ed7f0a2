/* A graph needs about the memory of the same steps run eagerly, and graphs can share theirs. */
#include "device.h"

enum { MIB = 1 << 20, FLOATS_A_MIB = MIB / sizeof(float), SEGMENT = 2 * MIB, LAYERS = 12 };

static int64_t held(void) { return memory_size(device, "used") + memory_size(device, "cached"); }

static void release_cache(void) {
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
}

static Handle first_of(Handle tensor) { return view(tensor, 0, 1, DIMS(1), NULL); }

/* Fills only the first element, which keeps large tensors cheap. */
static void touch(Handle on, Handle tensor, float value) {
  Handle first = first_of(tensor);
  fill_with(on, first, value);
  RELEASE(first);
}

static int starts_with(Handle tensor, float value) {
  Handle first = first_of(tensor);
  int is_right = holds(first, value, 0);
  RELEASE(first);
  return is_right;
}

/* The first element of `to` becomes twice that of `from`. */
static void double_into(Handle on, Handle from, Handle to) {
  Handle x = first_of(from), y = first_of(to);
  CHECK_OK(TenonStreamCopy(on, x, y));
  CHECK_OK(call_axpy(on, x, y, 1));
  RELEASE(x, y);
}

/* x = 2 * x, once for each layer, with two tensors alive at a time. */
static Handle layers(Handle side, Handle event) {
  (void)side, (void)event;
  Handle x = empty_on(stream, FLOATS_A_MIB);
  touch(stream, x, 1);
  for (int layer = 0; layer < LAYERS; ++layer) {
    Handle y = empty_on(stream, FLOATS_A_MIB);
    double_into(stream, x, y);
    RELEASE(x);
    x = y;
  }
  return x;
}

/* The same, with each layer on a side stream. */
static Handle forked_layers(Handle side, Handle event) {
  Handle x = empty_on(stream, FLOATS_A_MIB);
  touch(stream, x, 1);
  for (int layer = 0; layer < LAYERS; ++layer) {
    Handle y = empty_on(stream, FLOATS_A_MIB);
    CHECK_OK(TenonEventRecord(event, stream) || TenonStreamWaitEvent(side, event));
    double_into(side, x, y);
    CHECK_OK(TenonEventRecord(event, side) || TenonStreamWaitEvent(stream, event));
    RELEASE(x);
    x = y;
  }
  return x;
}

/* Doubles its argument by way of a workspace. */
PACKED(double_with_scratch) {
  DLTensor prototype = vector(device, NULL, DIMS(FLOATS_A_MIB));
  Handle scratch;
  if (TVMFFIEnvTensorAlloc(&prototype, &scratch)) return -1;
  touch(stream, scratch, 0);
  CHECK_OK(launch_axpy(device, floats(args[0].v_obj), floats(scratch), 1, 1));
  CHECK_OK(launch_axpy(device, floats(scratch), floats(args[0].v_obj), 1, 1));
  RELEASE(scratch);
  return 0;
}

static Handle workspaces(Handle side, Handle event) {
  (void)side, (void)event;
  Handle x = empty_on(stream, 1);
  touch(stream, x, 1);
  for (int layer = 0; layer < LAYERS; ++layer) {
    CHECK_OK(call_packed(stream, double_with_scratch, ARGS(OBJECT(x))));
  }
  return x;
}

static void a_graph_holds_about_the_eager_peak(void) {
  Handle (*steps[])(Handle, Handle) = {layers, forked_layers, workspaces};
  Handle side = new_stream(device), event = new_event(), graph;
  for (int i = 0; i < COUNT(steps); ++i) {
    Handle result = steps[i](side, event);
    /* The CPU caches nothing, so its peak is not on record. */
    int64_t eager = is_gpu ? held() : 2 * MIB;
    CHECK(eager <= 4 * MIB && starts_with(result, 1 << LAYERS));
    RELEASE(result);
    release_cache();

    CHECK_OK(TenonGraphBegin(stream));
    result = steps[i](side, event);
    CHECK_OK(TenonGraphEnd(stream, &graph));
    CHECK(held() <= eager + eager / 4 + SEGMENT);
    for (int launch = 0; launch < 2; ++launch) {
      CHECK_OK(TenonGraphLaunch(graph, stream));
      CHECK(starts_with(result, 1 << LAYERS));
    }
    /* A result that outlives its graph keeps only its own block. */
    RELEASE(graph);
    CHECK(memory_size(device, "used") <= MIB + MIB / 8 && starts_with(result, 1 << LAYERS));
    RELEASE(result);
    release_cache();
  }
  RELEASE(side, event);
}

static void a_capture_reuses_the_block_of_a_dropped_tensor(void) {
  Handle graph;
  CHECK_OK(TenonGraphBegin(stream));
  Handle first = empty_on(stream, 100);
  float *address = floats(first);
  fill_with(stream, first, 1);
  RELEASE(first);
  Handle second = empty_on(stream, 100);
  CHECK(floats(second) == address);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  RELEASE(second, graph);
}

static void capturing_again_and_again_needs_no_more_memory(void) {
  release_cache();
  for (int round = 0; round < 20; ++round) {
    Handle graph;
    CHECK_OK(TenonGraphBegin(stream));
    RELEASE(layers(NULL, NULL));
    CHECK_OK(TenonGraphEnd(stream, &graph) || TenonGraphLaunch(graph, stream));
    RELEASE(graph);
    CHECK_OK(TenonStreamSynchronize(stream));
    CHECK(memory_size(device, "used") == 0 && held() <= 3 * MIB);
  }
}

static void what_another_stream_has_set_during_the_capture_is_not_reused(void) {
  Handle other = new_stream(device), sum = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(stream));
  Handle constant = empty_on(stream, 8);
  fill_with(other, constant, 5);
  CHECK_OK(call_axpy(stream, constant, sum, 1));
  RELEASE(constant);
  Handle temporary = empty_on(stream, 8);
  fill_with(stream, temporary, -1);
  RELEASE(temporary);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream) || TenonGraphLaunch(graph, stream));
  CHECK(holds(sum, 10, 1));
  RELEASE(other, sum, graph);
}

/* Each graph has a temporary of 8 MiB, and then a result of `result_floats`. */
static void share_a_pool(int64_t result_floats) {
  Handle graphs[8], results[8], streams[] = {stream, new_stream(device)};
  for (int i = 0; i < COUNT(graphs); ++i) {
    CHECK_OK(i ? TenonGraphBeginSharing(stream, graphs[i - 1]) : TenonGraphBegin(stream));
    Handle temporary = empty_on(stream, 8 * FLOATS_A_MIB), value = empty_on(stream, 1);
    for (int at = 0; at < 8; ++at) {
      Handle element = view(temporary, at * FLOATS_A_MIB, 1, DIMS(1), NULL);
      fill_with(stream, element, i);
      RELEASE(element);
    }
    double_into(stream, temporary, value);
    if (i) RELEASE(temporary);
    results[i] = empty_on(stream, result_floats);
    double_into(stream, value, results[i]);
    RELEASE(value, i ? NULL : temporary);
    CHECK_OK(TenonGraphEnd(stream, &graphs[i]));
  }
  CHECK(result_floats > 1 || memory_size(device, "used") <= 8 * MIB + 2 * SEGMENT);
  for (int i = COUNT(graphs) - 1; i >= 0; --i) CHECK_OK(TenonGraphLaunch(graphs[i], streams[i % 2]));
  for (int i = 0; i < COUNT(graphs); ++i) CHECK(starts_with(results[i], 4 * i));
  release_all(graphs, COUNT(graphs));
  release_all(results, COUNT(results));
  RELEASE(streams[1]);
}

static void graphs_that_share_a_pool_need_the_memory_of_one(void) { share_a_pool(1); }

static void a_result_that_lies_in_another_graph_s_temporaries_survives(void) {
  share_a_pool(FLOATS_A_MIB);
}

static void so_does_a_tensor_of_an_abandoned_capture(void) {
  Handle graph;
  CHECK_OK(TenonGraphBegin(stream));
  Handle x = empty_on(stream, 8);
  fill_with(stream, x, 7);
  RELEASE(x);
  CHECK_OK(TenonGraphEnd(stream, &graph) || TenonGraphBeginSharing(stream, graph));
  x = empty_on(stream, 8);
  CHECK_OK(TenonGraphEnd(stream, NULL));
  fill_with(stream, x, 1);
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(x, 1, 0));
  RELEASE(x, graph);
}

static void temporaries_that_grow_do_not_each_get_a_segment(void) {
  Handle graph;
  release_cache();
  CHECK_OK(TenonGraphBegin(stream));
  for (int size = 10; size <= 20; ++size) RELEASE(empty_on(stream, size * FLOATS_A_MIB / 10));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(held() <= 6 * MIB);
  RELEASE(graph);
}

static void only_a_graph_of_the_same_device_can_be_shared(void) {
  Handle on_host = new_stream(HOST), graph;
  CHECK_OK(TenonGraphBegin(on_host) || TenonGraphEnd(on_host, &graph));
  CHECK_FAILS(TenonGraphBeginSharing(stream, on_host), "TypeError", "tenon.Graph");
  if (is_gpu) CHECK_FAILS(TenonGraphBeginSharing(stream, graph), "ValueError", "is on cpu:0");
  RELEASE(on_host, graph);
}

int main(void) {
  open_device();
  run(a_graph_holds_about_the_eager_peak);
  run(a_capture_reuses_the_block_of_a_dropped_tensor);
  run(capturing_again_and_again_needs_no_more_memory);
  run(what_another_stream_has_set_during_the_capture_is_not_reused);
  run(graphs_that_share_a_pool_need_the_memory_of_one);
  run(a_result_that_lies_in_another_graph_s_temporaries_survives);
  run(so_does_a_tensor_of_an_abandoned_capture);
  run(temporaries_that_grow_do_not_each_get_a_segment);
  run(only_a_graph_of_the_same_device_can_be_shared);
  return close_device();
}
