/* A malformed graph is refused with its cause, as text and as a tree alike. */
#include "json.h"

static void check_refused(const char *graph, const char *kind, const char *phrase) {
  TVMFFIAny value, tree;
  CHECK_FAILS(load(graph, &value), kind, phrase);
  CHECK_OK(parse(graph, &tree));
  CHECK_FAILS(CALL(&value, "ffi.FromJSONGraph", tree), kind, phrase);
  TenonAnyRelease(&tree);
}

static const char *graph_of(const char *nodes) {
  char graph[512];
  snprintf(graph, sizeof graph, "{'root_index':0,'nodes':[%s]}", nodes);
  return quoted(graph);
}

static void check_loads_as(const char *graph, const char *expected) {
  TVMFFIAny value, text;
  CHECK_OK(load(graph, &value));
  CHECK_OK(stringify(value, &text));
  CHECK_TEXT(&text, expected);
  TenonAnyRelease(&value);
  TenonAnyRelease(&text);
}

int main(void) {
  const char *wholes[][2] = {
      {"[]", "expected an object"},
      {"{'nodes':[]}", "`root_index` integer"},
      {"{'root_index':true,'nodes':[]}", "`root_index` integer"},
      {"{'root_index':0,'nodes':{}}", "`nodes` array"},
      {"{'root_index':0,'nodes':[]}", "invalid node index 0"},
      {"{'root_index':-1,'nodes':[{'type':'None'}]}", "invalid node index -1"},
      {"{'root_index':4294967296,'nodes':[{'type':'None'}]}", "invalid node index 4294967296"},
  };
  for (int i = 0; i < COUNT(wholes); i++) {
    check_refused(quoted(wholes[i][0]), "ValueError", wholes[i][1]);
  }

  const char *nodes[][2] = {
      {"{'type':'ffi.Array','data':[0]}", "node 0 refers to itself"},
      {"{'type':'ffi.List','data':[1]},{'type':'ffi.Dict','data':[0,0]}", "refers to itself"},
      {"{'type':'ffi.StructuralKey','data':{'key':0,'hash_i64':0}}", "node 0 refers to itself"},
      {"{'type':'ffi.Array','data':[1,2]},{'type':'ffi.String','data':'on the heap'}", "index 2"},
      {"{'type':'ffi.Array','data':[-1]}", "invalid node index -1"},
      {"{'type':'ffi.Array','data':[18446744073709551617]}", "node 0: expected integers"},
      {"{'type':'ffi.Array','data':[1.5]}", "node 0: expected integers"},
      {"{'type':'ffi.Array','data':{}}", "node 0: expected an array"},
      {"{'type':'ffi.Map','data':[1]},{'type':'None'}", "node 0: expected keys and values"},
      {"3", "node 0: expected an object"},
      {"{'data':3}", "node 0: expected a `type`"},
      {"{'type':'no.Such','data':3}", "node 0: no type is named `no.Such`"},
      {"{'type':'int'}", "node 0: expected `data`"},
      {"{'type':'int','data':1.0}", "node 0: expected data of type `int`"},
      {"{'type':'ffi.String','data':1}", "node 0: expected data of type `str`"},
      {"{'type':'ffi.Bytes','data':'Y!=='}", "node 0: expected base64"},
      {"{'type':'ffi.Bytes','data':'Y'}", "node 0: expected base64"},
      {"{'type':'DataType','data':'nonsense'}", "nonsense"},
      {"{'type':'Device','data':[1]}", "node 0: expected a device type and id"},
      {"{'type':'Device','data':[1,4294967296]}", "node 0: expected a device type and id"},
      {"{'type':'ffi.BigInt','data':'12x'}", "decimal"},
      {"{'type':'ffi.StructuralKey','data':[]}", "node 0: expected an object"},
      {"{'type':'ffi.StructuralKey','data':{'key':'a'}}", "node 0: expected a node index"},
  };
  for (int i = 0; i < COUNT(nodes); i++) {
    check_refused(graph_of(nodes[i][0]), "ValueError", nodes[i][1]);
  }
  check_refused(graph_of("{'type':'ffi.Function','data':{}}"), NULL, "`ffi.Function`");
  check_refused(graph_of("{'type':'void*','data':{}}"), NULL, "`void*`");
  check_refused(graph_of("{'type':'ffi.StructuralKey','data':{}}"), "TypeError", "field `key`");

  /* Order is free, of nodes and of members, and a node that the root does not reach is not read. */
  check_loads_as(graph_of("{'type':'ffi.Array','data':[2,2]},{'type':'no.Such','data':0},"
                          "{'data':5,'note':[],'type':'in\\u0074'}"),
                 "[5,5]");
  check_loads_as(quoted("\xef\xbb\xbf{'nodes':[{'type':'float','data':2}],'root_index':0}\r\n"),
                 "2.0");
  return 0;
}
