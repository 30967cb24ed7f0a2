/* Threads walk one graph at once, each with its own depth, pairings and callbacks. */
#include "graph.h"

static TVMFFIAny graph;
static uint64_t expected;

static void *walk(void *unused) {
  for (int round = 0; round < scaled(20, 2); ++round) {
    for (int operation = 0; operation < OPERATIONS; ++operation) CHECK_OK(run(operation, graph));
    CHECK(hash_of(graph) == expected && is_equal(graph, graph));
  }
  return unused;
}

int main(void) {
  int32_t dag = define("test.Dag", kTVMFFISEqHashKindDAGNode);
  int32_t hooked = define("test.Hooked", kTVMFFISEqHashKindTreeNode);
  set_attribute(hooked, "__s_equal__", FUNCTION(equal_by_a));
  set_attribute(hooked, "__s_hash__", FUNCTION(hash_by_a));
  graph = INT(0);
  for (int i = 0; i < 30; ++i) graph = node(hooked, LIST(node(dag, INT(i), graph)), NONE);
  expected = hash_of(graph);
  run_threads(4, walk);
  CHECK(strong_count(graph.v_obj) == 1);
  drop(graph);
  return 0;
}
