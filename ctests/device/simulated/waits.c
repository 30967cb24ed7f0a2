/* What waits for the whole device, and what does not. */
#include "../device.h"

enum { MIB = 1 << 20, FLOATS_A_MIB = MIB / sizeof(float), LIMIT = 4 * MIB };

static int64_t device_waits(void) { return sim->counters().device_syncs; }

static void set_limit(int64_t bytes) {
  for (int id = 0; id < SIM_DEVICES; ++id) {
    CHECK_OK(TenonDeviceSetCacheLimit(device.device_type, id, bytes));
  }
}

/* Allocates, uses and drops a tensor again and again, and counts the waits for the device. A count
 * of 0 stands for random sizes. */
static int64_t serve(int id, int is_ordered, int64_t count, int rounds, int synchronizes) {
  Handle on = new_stream(numbered(id));
  int64_t before = device_waits();
  for (int round = 0; round < rounds; ++round) {
    int64_t size = count ? count : 1 + rand() % (FLOATS_A_MIB / 2);
    Handle x = is_ordered ? empty_on(on, size) : empty(numbered(id), size);
    Handle first = view(x, 0, 1, DIMS(1), NULL);
    fill_with(on, first, round);
    RELEASE(x, first);
    if (synchronizes) CHECK_OK(TenonStreamSynchronize(on));
  }
  int64_t waits = device_waits() - before;
  RELEASE(on);
  return waits;
}

static void plain_allocation_waits_only_at_the_limit(void) {
  int64_t made = sim->counters().allocations_made;
  CHECK(serve(0, 0, 900, scaled(1000, 50), 1) == 0);
  CHECK(sim->counters().allocations_made - made <= 2);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, 0));
  CHECK(serve(0, 0, FLOATS_A_MIB, 21, 1) == 5);
}

static void ordered_allocation_never_waits(void) {
  for (int id = 0; id < SIM_DEVICES; ++id) {
    for (int synchronizes = 0; synchronizes < 2; ++synchronizes) {
      CHECK(serve(id, 1, 1000, 100, synchronizes) == 0);
      CHECK(serve(id, 1, 0, scaled(60, 5), synchronizes) == 0);
      CHECK(serve(id, 1, LIMIT / 2, 3, synchronizes) == 0);
      CHECK_OK(TenonDeviceReleaseCache(device.device_type, id));
    }
  }
}

static void a_loop_larger_than_the_default_limit_keeps_its_memory(void) {
  int64_t made = sim->counters().allocations_made;
  CHECK(serve(0, 1, 260 * FLOATS_A_MIB, 5, 1) == 0);
  CHECK(sim->counters().allocations_made - made <= 2);
}

static void *serve_in_little_memory(void *id) {
  Handle on = new_stream(numbered((intptr_t)id));
  for (int round = 0; round < scaled(30, 6); ++round) {
    /* No size fits the block of the one before. */
    Handle x = empty_on(on, (round % 3 + 1) * FLOATS_A_MIB / 2);
    Handle first = view(x, 0, 1, DIMS(1), NULL);
    fill_with(on, first, round);
    RELEASE(x, first);
  }
  RELEASE(on);
  return NULL;
}

static void another_thread_s_capture_does_not_stop_the_reuse(void) {
  Handle graph;
  int64_t before = device_waits();
  sim->set("memory", 2 * MIB);
  CHECK_OK(TenonGraphBegin(stream));
  run_threads(SIM_DEVICES, serve_in_little_memory);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  sim->set("memory", 0);
  /* Memory that has run out must be freed, and hipFree itself waits. */
  CHECK(device_waits() == before || device.device_type == kDLROCM);
  RELEASE(graph);
}

static void blocks_that_end_on_another_stream_come_back(void) {
  for (int id = 0; id < SIM_DEVICES; ++id) {
    Handle producer = new_stream(numbered(id)), consumer = new_stream(numbered(id));
    Handle sum = ramp(numbered(id), 1, 0);
    int64_t before = device_waits();
    for (int round = 1; round <= 20; ++round) {
      Handle x = empty_on(producer, FLOATS_A_MIB), first = view(x, 0, 1, DIMS(1), NULL);
      fill_with(producer, first, round);
      CHECK_OK(call_axpy(consumer, first, sum, 1));
      RELEASE(x, first);
      CHECK(memory_size(numbered(id), "cached") <= 2 * LIMIT);
    }
    CHECK(device_waits() == before);
    RELEASE(producer, consumer);
    CHECK(holds(sum, 210, 0));
    RELEASE(sum);
  }
}

/* A consumer on a stream of its own adds up 20 exported tensors. Gives the waits for the device. */
static int64_t export_many(int names_its_stream) {
  void *theirs = sim->stream_create(0, false);
  Handle sum = ramp(device, 1, 0), consumer = wrap(theirs);
  int64_t before = device_waits();
  for (int round = 1; round <= 20; ++round) {
    Handle x = empty_on(stream, FLOATS_A_MIB), first = view(x, 0, 1, DIMS(1), NULL), claimed;
    DLManagedTensor *exported;
    fill_with(stream, first, round);
    if (names_its_stream) CHECK_OK(TenonStreamClaim(consumer, first, &claimed));
    if (!names_its_stream) CHECK_OK(TenonStreamSynchronize(stream));
    CHECK_OK(TVMFFITensorToDLPack(names_its_stream ? claimed : first, &exported));
    RELEASE(x, first, names_its_stream ? claimed : NULL);
    void *from = exported->dl_tensor.data, *to = floats(sum);
    sim->set_current(0, true);
    CHECK_OK(sim->launch("axpy", theirs, (void *[]){&from, &to, &(float){1}, &(int){1}}));
    sim->set_current(-1, true);
    exported->deleter(exported);
  }
  int64_t waits = device_waits() - before;
  CHECK_OK(TenonStreamSynchronize(consumer));
  CHECK(holds(sum, 210, 0));
  RELEASE(sum, consumer);
  CHECK_OK(sim->stream_destroy(theirs));
  return waits;
}

static void only_an_export_to_an_unknown_stream_needs_the_device(void) {
  CHECK(export_many(1) == 0);
  CHECK(export_many(0) > 0);
}

/* Adds 1 to its argument's first element, by way of scratch that it gives to the stream. */
PACKED(add_through_scratch) {
  DLTensor prototype = vector(device, NULL, DIMS(FLOATS_A_MIB));
  Handle scratch;
  CHECK_OK(TVMFFIEnvTensorAlloc(&prototype, &scratch));
  Handle first = view(scratch, 0, 1, DIMS(1), NULL);
  fill_with(stream, first, 1);
  CHECK_OK(launch_axpy(device, floats(first), floats(args[0].v_obj), 1, 1));
  RELEASE(scratch, first);
  return 0;
}

static void scratch_that_a_kernel_gives_to_its_stream_is_still_scratch(void) {
  Handle sum = ramp(device, 1, 0);
  SimCounters before = sim->counters();
  for (int round = 0; round < 40; ++round) {
    CHECK_OK(call_packed(stream, add_through_scratch, ARGS(OBJECT(sum))));
  }
  CHECK(holds(sum, 40, 0) && device_waits() == before.device_syncs);
  CHECK(sim->counters().allocations_made == before.allocations_made + 1);
  RELEASE(sum);
}

static void running_out_during_a_capture_names_it(void) {
  DLTensor prototype = vector(device, NULL, DIMS(FLOATS_A_MIB));
  Handle again;
  sim->set("memory", MIB + MIB / 2);
  RELEASE(empty(device, FLOATS_A_MIB));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(TenonTensorEmpty(&prototype, &again), "MemoryError", "until a capture ends");
  CHECK_OK(TenonGraphEnd(stream, NULL));
  CHECK_OK(TenonTensorEmpty(&prototype, &again));
  sim->set("memory", 0);
  RELEASE(again);
}

static void small_tensors_leave_an_unseen_capture_alone(void) {
  void *theirs = sim->stream_create(0, false);
  for (int i = 0; i < 100; ++i) RELEASE(empty(device, 1024));
  CHECK_OK(sim->capture_begin(theirs, SIM_THREAD_LOCAL));
  for (int i = 0; i < 100; ++i) RELEASE(empty(device, 1024), empty_on(stream, 1024));
  CHECK_OK(sim->capture_end(theirs, 0));
  CHECK_OK(sim->stream_destroy(theirs));
}

static void the_idle_memory_is_bounded(void) {
  Handle many[12];
  for (int i = 0; i < COUNT(many); ++i) many[i] = empty(device, FLOATS_A_MIB + 64 * i);
  release_all(many, COUNT(many));
  CHECK_OK(TenonStreamSynchronize(stream));
  int64_t kept = sim->counters().allocated_bytes;
  CHECK(kept > 0 && kept <= LIMIT && kept == memory_size(device, "cached"));
  Handle ordered = empty_on(stream, 2 * LIMIT / sizeof(float));
  RELEASE(ordered);
  CHECK_OK(TenonStreamSynchronize(stream));
  CHECK(sim->counters().allocated_bytes <= LIMIT);
  set_limit(0);
  CHECK(sim->counters().allocated_bytes == 0);
  set_limit(LIMIT);
}

int main(void) {
  open_device();
  if (scaled(1, 0)) run(a_loop_larger_than_the_default_limit_keeps_its_memory);
  run(ordered_allocation_never_waits);
  set_limit(LIMIT);
  run(plain_allocation_waits_only_at_the_limit);
  run(another_thread_s_capture_does_not_stop_the_reuse);
  run(blocks_that_end_on_another_stream_come_back);
  run(only_an_export_to_an_unknown_stream_needs_the_device);
  run(scratch_that_a_kernel_gives_to_its_stream_is_still_scratch);
  run(running_out_during_a_capture_names_it);
  run(small_tensors_leave_an_unseen_capture_alone);
  run(the_idle_memory_is_bounded);
  return close_device();
}
