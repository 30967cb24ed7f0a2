/* Memory in a stream's order. */
#include "device.h"

static void a_dropped_block_serves_its_stream_at_once(void) {
  Handle sum = ramp(device, 64, 0);
  float *first = NULL;
  for (int round = 1; round <= 20; ++round) {
    Handle x = empty_on(stream, 64);
    CHECK(!is_gpu || !first || floats(x) == first);
    first = floats(x);
    fill_with(stream, x, round);
    CHECK_OK(call_axpy(stream, x, sum, 1));
    RELEASE(x);
  }
  CHECK(holds(sum, 210, 1));
  RELEASE(sum);
}

static void the_prototype_is_checked(void) {
  DLTensor prototype = vector((DLDevice){kDLOpenCL, 0}, NULL, DIMS(4));
  Handle none, nothing = empty_on(stream, 0);
  CHECK(!floats(nothing));
  CHECK_FAILS(TenonStreamEmpty(stream, &prototype, &none), "ValueError", "the prototype is on");
  prototype.device = HOST;
  if (is_gpu) CHECK_FAILS(TenonStreamEmpty(stream, &prototype, &none), "ValueError", "cpu:0");
  prototype = vector(device, NULL, DIMS(1LL << 58));
  CHECK_FAILS(TenonStreamEmpty(stream, &prototype, &none), NULL, "memory");
  CHECK_FAILS(TenonStreamEmpty(stream, NULL, &none), "ValueError", "prototype");
  CHECK_FAILS(TenonStreamEmpty(nothing, &prototype, &none), "TypeError", "tenon.Stream");
  RELEASE(nothing);
}

static void each_stream_that_is_given_it_follows_the_last(void) {
  Handle first = new_stream(device), second = new_stream(device), on_host = new_stream(HOST);
  Handle x = empty_on(first, 32), half = view(x, 16, 1, DIMS(16), NULL), host = empty(HOST, 16);
  Handle result = empty(device, 32);
  fill_with(first, x, 1);
  CHECK_OK(call_axpy(second, half, half, 2));
  CHECK_OK(call_axpy(first, x, x, 1));
  CHECK_OK(TenonStreamCopy(on_host, half, host));
  CHECK(floats(host)[0] == 6);
  /* The block is not reused while the second stream has yet to read it. */
  fill_with(first, x, 7);
  CHECK_OK(TenonStreamCopy(second, x, result));
  RELEASE(x, half);
  x = empty_on(first, 32);
  fill_with(first, x, -1);
  CHECK_OK(TenonStreamSynchronize(first));
  CHECK_OK(TenonStreamSynchronize(second));
  CHECK(holds(result, 7, 0));
  RELEASE(first, second, on_host, x, host, result);
}

static void it_outlives_its_stream_and_that_stream_s_capture(void) {
  Handle maker = new_stream(device), x = empty_on(maker, 8), y = empty_on(maker, 8);
  fill_with(maker, x, 3);
  CHECK_OK(TenonGraphBegin(maker));
  CHECK(holds(x, 3, 0));
  CHECK_OK(TenonGraphEnd(maker, NULL));
  fill_with(maker, y, 4);
  RELEASE(maker);
  CHECK(holds(y, 4, 0));
  RELEASE(x, y);
}

static void a_graph_is_ordered_after_the_work_on_its_memory(void) {
  Handle maker = new_stream(device), x = empty_on(maker, 8), sum = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(stream));
  Handle scratch = empty_on(stream, 8);
  CHECK_OK(TenonStreamCopy(stream, x, scratch));
  CHECK_OK(call_axpy(stream, scratch, sum, 1));
  RELEASE(scratch);
  CHECK_OK(TenonGraphEnd(stream, &graph));
  Handle bystander = empty_on(stream, 8);
  fill_with(stream, bystander, 9);
  for (int round = 1; round <= 3; ++round) {
    fill_with(maker, x, round);
    CHECK_OK(TenonGraphLaunch(graph, stream));
    CHECK_OK(TenonGraphLaunch(graph, stream));
  }
  CHECK(holds(sum, 12, 1) && holds(bystander, 9, 0));
  RELEASE(maker, x, sum, graph, bystander);
}

static void what_a_capture_allocates_follows_the_graph_s_launches(void) {
  Handle maker = new_stream(device), runner = new_stream(device), x = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(maker));
  Handle output = empty_on(maker, 8);
  CHECK_OK(TenonStreamCopy(maker, x, output));
  CHECK_OK(TenonGraphEnd(maker, &graph));
  CHECK_OK(TenonGraphLaunch(graph, maker));
  CHECK(holds(output, 0, 1));
  fill_with(runner, x, 5);
  CHECK_OK(TenonGraphLaunch(graph, runner));
  CHECK(holds(output, 5, 0));
  RELEASE(maker, runner, x, graph, output);
}

static void a_claim_orders_a_consumer_after_any_tensor_s_work(void) {
  Handle producer = new_stream(device);
  Handle tensors[] = {empty(device, 8), empty_on(producer, 8)};
  for (int i = 0; i < COUNT(tensors); ++i) {
    Handle claimed, imported;
    DLManagedTensorVersioned *exported;
    fill_with(producer, tensors[i], 5 + i);
    CHECK_OK(TenonStreamClaim(stream, tensors[i], &claimed));
    CHECK_OK(TVMFFITensorToDLPackVersioned(claimed, &exported));
    RELEASE(claimed, tensors[i]);
    CHECK_OK(TVMFFITensorFromDLPackVersioned(exported, 0, 0, &imported));
    CHECK(holds(imported, 5 + i, 0));
    RELEASE(imported);
  }
  RELEASE(producer);
}

static void a_claim_follows_work_that_came_through_a_view_or_a_graph(void) {
  Handle producer = new_stream(device), x = ramp(device, 8, 0), graph;
  Handle half = view(x, 4, 1, DIMS(4), NULL), claimed[3];
  fill_with(producer, x, 1);
  CHECK_OK(TenonStreamClaim(stream, half, &claimed[0]));
  CHECK(holds(half, 1, 0));
  CHECK_OK(TenonStreamSynchronize(producer));

  /* The stream has swept the first view by the time of the claim. */
  Handle whole = view(x, 0, 1, DIMS(8), NULL);
  fill_with(producer, whole, 2);
  RELEASE(whole);
  for (int i = 0; i < 40; ++i) {
    Handle other = empty(device, 8);
    fill_with(producer, other, 0);
    RELEASE(other);
  }
  CHECK_OK(TenonStreamClaim(stream, x, &claimed[1]));
  CHECK(holds(x, 2, 0));
  CHECK_OK(TenonStreamSynchronize(producer));

  CHECK_OK(TenonGraphBegin(producer));
  fill_with(producer, x, 3);
  CHECK_OK(TenonGraphEnd(producer, &graph));
  CHECK_OK(TenonGraphLaunch(graph, producer));
  CHECK_OK(TenonStreamClaim(stream, x, &claimed[2]));
  CHECK(holds(x, 3, 0));
  RELEASE(producer, x, half, graph, claimed[0], claimed[1], claimed[2]);
}

/* Returns a new tensor of 4 + 4 * x, by work that Tenon does not see. */
PACKED(make_result) {
  Handle made;
  CHECK_OK(TVMFFIEnvTensorAlloc(describe(args[1].v_obj), &made));
  fill_with(args[0].v_obj, made, 4);
  *result = OBJECT(made);
  return launch_axpy(device, floats(args[1].v_obj), floats(made), 4, 8);
}

static void a_claim_orders_a_consumer_after_the_call_that_made_a_result(void) {
  Handle producer = new_stream(device), x = ramp(device, 8, 0), claimed;
  Handle function = make_function(make_result, NULL, NULL);
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TenonStreamCall(producer, function, ARGS(OBJECT(producer), OBJECT(x)), &result));
  CHECK_OK(TenonStreamClaim(stream, result.v_obj, &claimed));
  CHECK(holds(claimed, 4, 4));
  RELEASE(producer, x, claimed, function, result.v_obj);
}

static void memory_is_reported(void) {
  int64_t used = memory_size(device, "used"), unused = memory_size(device, "free");
  CHECK(unused > 0 && unused <= memory_size(device, "total"));
  Handle x = empty(device, 1 << 18), y = empty_on(stream, 1 << 18);
  int64_t both = is_gpu ? 2 << 20 : 0, now = memory_size(device, "used") - used;
  CHECK(now >= both && now <= both + both / 4 && memory_size(device, "cached") == 0);
  RELEASE(x, y);
  CHECK(memory_size(device, "used") == used && memory_size(device, "cached") == now);
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, device.device_id));
  CHECK(memory_size(device, "cached") == 0);
  CHECK(memory_size(device, "cache_limit") == (is_gpu ? 256 << 20 : 0));
  CHECK_FAILS(TenonDeviceSetCacheLimit(device.device_type, 0, -1), "ValueError", "negative");
}

int main(void) {
  open_device();
  run(memory_is_reported);
  run(a_dropped_block_serves_its_stream_at_once);
  run(the_prototype_is_checked);
  run(each_stream_that_is_given_it_follows_the_last);
  run(it_outlives_its_stream_and_that_stream_s_capture);
  run(a_graph_is_ordered_after_the_work_on_its_memory);
  run(what_a_capture_allocates_follows_the_graph_s_launches);
  run(a_claim_orders_a_consumer_after_any_tensor_s_work);
  run(a_claim_follows_work_that_came_through_a_view_or_a_graph);
  run(a_claim_orders_a_consumer_after_the_call_that_made_a_result);
  return close_device();
}
