/* Programs that are right with no explicit order: uploads, downloads, plain calls and saves. */
#include <unistd.h>

#include "device.h"

static Handle upload(Handle on, Handle tensor) {
  Handle uploaded;
  CHECK_OK(TenonStreamUpload(on, tensor, &uploaded));
  return uploaded;
}

static float first_downloaded(Handle on, Handle tensor) {
  Handle host;
  CHECK_OK(TenonStreamDownload(on, tensor, &host));
  float first = floats(host)[0];
  RELEASE(host);
  return first;
}

static void an_array_can_change_straight_after_its_upload(void) {
  /* The second is past the size that goes through a pinned buffer. */
  int64_t sizes[] = {100, scaled(9 << 20, 200)};
  Handle other = new_stream(device);
  for (int i = 0; i < COUNT(sizes); ++i) {
    Handle host = empty(HOST, sizes[i]);
    floats(host)[0] = 7;
    Handle uploaded = upload(other, host);
    floats(host)[0] = -1;
    CHECK(first_downloaded(stream, uploaded) == 7);
    RELEASE(host, uploaded);
  }
  RELEASE(other);
}

static void a_download_waits_for_the_last_write_of_plain_memory_too(void) {
  Handle other = new_stream(device), x = ramp(device, 8, 0);
  fill_with(other, x, 3);
  CHECK(first_downloaded(stream, x) == 3);
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(TenonStreamDownload(stream, x, &(Handle){0}), "RuntimeError", "during a capture");
  CHECK_OK(TenonGraphEnd(stream, NULL));
  RELEASE(other, x);
}

static void an_ordered_call_needs_no_stream(void) {
  Handle host = ramp(HOST, 8, 1), x = upload(stream, host), list;
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TenonFunctionCallOrdered(axpy, ARGS(OBJECT(x), OBJECT(x), TenonAnyFloat(1)), &result));
  CHECK(holds(x, 2, 2) && !environment());
  /* It finds memory by its address, and inside a container. */
  Handle same = alias(x, 0, NULL);
  fill_with(stream, x, 5);
  CHECK_OK(TenonArrayCreate(ARGS(OBJECT(same)), &list));
  DLTensor *bare = describe(x);
  CHECK_OK(TenonFunctionCallOrdered(
      axpy, ARGS(TenonAnyDLTensor(bare), TenonAnyDLTensor(bare), TenonAnyFloat(1), OBJECT(list)),
      &result));
  CHECK(holds(x, 10, 0));
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  RELEASE(host, x, same, list);
}

PACKED(double_through_its_address) {
  return launch_axpy(device, args[0].v_ptr, args[0].v_ptr, 1, 8);
}

static void work_through_a_raw_pointer_on_the_tensor_s_own_stream_is_followed(void) {
  Handle other = new_stream(device), x = empty_on(other, 8);
  fill_with(other, x, 3);
  CHECK_OK(TenonStreamSynchronize(other));
  CHECK_OK(call_packed(other, double_through_its_address, ARGS(TenonAnyPointer(floats(x)))));
  CHECK(holds(x, 6, 0));
  RELEASE(other, x);
}

static void a_graph_follows_such_work_too(void) {
  Handle other = new_stream(device), x = empty_on(other, 8), y = empty(device, 8), graph, claimed;
  fill_with(other, x, 3);
  CHECK_OK(TenonGraphBegin(stream) || TenonStreamCopy(stream, x, y) || TenonGraphEnd(stream, &graph));
  for (int round = 1; round <= 2; ++round) {
    CHECK_OK(TenonStreamClaim(other, x, &claimed) || TenonStreamSynchronize(other));
    CHECK_OK(call_packed(other, double_through_its_address, ARGS(TenonAnyPointer(floats(x)))));
    CHECK_OK(TenonGraphLaunch(graph, stream));
    CHECK(holds(y, 3 << round, 0));
    RELEASE(claimed);
  }
  RELEASE(other, x, y, graph);
}

static void a_graph_of_a_claimed_tensor_does_not_keep_its_stream(void) {
  Handle own = new_stream(device), x = empty_on(own, 8), claimed, graph;
  CHECK_OK(TenonStreamClaim(own, x, &claimed) || TenonGraphBegin(own));
  fill_with(own, claimed, 4);
  CHECK_OK(TenonGraphEnd(own, &graph) || TenonGraphLaunch(graph, own));
  RELEASE(claimed, graph);
  CHECK(strong_count(own) == 1);
  RELEASE(own);
  CHECK(holds(x, 4, 0));
  RELEASE(x);
}

static void the_host_waits_before_it_touches_what_a_stream_is_using(void) {
  Handle on_host = new_stream(HOST), x = ramp(device, 8, 4), buffer = pinned(8), y = empty(HOST, 8);
  CHECK_OK(TenonStreamCopy(stream, x, buffer));
  CHECK_OK(TenonStreamCopy(on_host, buffer, y));
  CHECK(floats(y)[7] == 11);
  fill_with(stream, x, 0);
  CHECK_OK(TenonStreamCopy(stream, buffer, x));
  fill_with(on_host, buffer, -1);
  CHECK(holds(x, 4, 1));
  RELEASE(on_host, x, buffer, y);
}

static float saved(Handle tensor) {
  char path[] = "/tmp/tenon-order-XXXXXX";
  close(mkstemp(path));
  TVMFFIAny key = TenonAnyString("w");
  Handle weights;
  CHECK_OK(TenonMapCreate(&key, ARGS(OBJECT(tensor)), &weights));
  CHECK_OK(TenonWeightsSave(path, weights, NULL));
  float last;
  FILE *file = fopen(path, "rb");
  CHECK(!fseek(file, -4, SEEK_END) && fread(&last, sizeof last, 1, file) == 1);
  CHECK(!fclose(file) && !unlink(path));
  RELEASE(weights);
  return last;
}

static void a_save_waits_for_the_last_write(void) {
  Handle x = ramp(device, 8, 0), buffer = pinned(8), host = ramp(HOST, 8, 0), graph;
  fill_with(stream, x, 2);
  CHECK(saved(x) == 2);
  Handle targets[] = {buffer, host};
  for (int i = 0; i < COUNT(targets); ++i) {
    fill_with(stream, x, 3 + i);
    CHECK_OK(TenonStreamCopy(stream, x, targets[i]));
    CHECK(saved(targets[i]) == 3 + i);
  }
  CHECK_OK(TenonGraphBegin(stream));
  fill_with(stream, x, 9);
  CHECK_OK(TenonStreamCopy(stream, x, buffer));
  CHECK_OK(TenonGraphEnd(stream, &graph) || TenonGraphLaunch(graph, stream));
  CHECK(saved(buffer) == 9);
  RELEASE(x, buffer, host, graph);
}

static void every_branch_of_a_graph_runs_after_its_stream_s_earlier_work(void) {
  Handle fork = new_stream(device), event = new_event(), graph;
  Handle x = empty(device, 8), a = empty(device, 8), b = empty(device, 8);
  Handle slow = empty(device, sim ? 8 : scaled(1 << 24, 8));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonEventRecord(event, stream) || TenonStreamWaitEvent(fork, event));
  CHECK_OK(TenonStreamCopy(stream, x, a) || TenonStreamCopy(fork, x, b));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  for (int round = 1; round <= 3; ++round) {
    fill_with(stream, slow, 0);
    fill_with(stream, x, round);
    CHECK_OK(TenonGraphLaunch(graph, stream));
    CHECK(holds(a, round, 0) && holds(b, round, 0));
  }
  RELEASE(fork, event, graph, x, a, b, slow);
}

static void forks_of_forks_may_wait_for_each_other(void) {
  Handle forks[] = {stream, new_stream(device), new_stream(device), new_stream(device)};
  Handle event = new_event(), x = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(stream));
  for (int i = 1; i < COUNT(forks); ++i) {
    CHECK_OK(TenonEventRecord(event, forks[i - 1]) || TenonStreamWaitEvent(forks[i], event));
    CHECK_OK(call_axpy(forks[i], x, x, 1));
  }
  CHECK_OK(TenonEventRecord(event, forks[3]) || TenonStreamWaitEvent(forks[1], event));
  CHECK_OK(call_axpy(forks[1], x, x, 1));
  CHECK_OK(TenonGraphEnd(stream, &graph) || TenonGraphLaunch(graph, stream));
  CHECK(holds(x, 0, 16));
  RELEASE(forks[1], forks[2], forks[3], event, x, graph);
}

int main(void) {
  open_device();
  run(an_array_can_change_straight_after_its_upload);
  run(a_download_waits_for_the_last_write_of_plain_memory_too);
  run(an_ordered_call_needs_no_stream);
  run(work_through_a_raw_pointer_on_the_tensor_s_own_stream_is_followed);
  run(a_graph_follows_such_work_too);
  run(a_graph_of_a_claimed_tensor_does_not_keep_its_stream);
  run(the_host_waits_before_it_touches_what_a_stream_is_using);
  run(a_save_waits_for_the_last_write);
  run(every_branch_of_a_graph_runs_after_its_stream_s_earlier_work);
  run(forks_of_forks_may_wait_for_each_other);
  return close_device();
}
