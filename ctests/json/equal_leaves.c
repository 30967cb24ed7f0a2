/* Equal values with no children are saved as one node, in whichever form each is held. */
#include "json.h"

int main(void) {
  /* Inlined C++ can make an object of a text that would fit inside a value. */
  static struct {
    TVMFFIObject header;
    TVMFFIByteArray text;
  } object = {.header = {.combined_ref_count = 1 | 1ull << 32, .type_index = kTVMFFIStr},
              .text = {"ab", 2}};
  TVMFFIAny on_heap = {.type_index = kTVMFFIStr, .v_obj = &object.header}, array, text;
  CHECK_OK(CALL(&array, "ffi.Array", on_heap, TenonAnyString("ab"), TenonAnyInt(1),
                TenonAnyBool(1), TenonAnyInt(1), TenonAnyString("a longer text"),
                TenonAnyString("a longer text")));
  CHECK_OK(CALL(&text, "ffi.ToJSONGraphString", array, TenonAnyNone()));
  CHECK_TEXT(&text, quoted("{'root_index':4,'nodes':[{'type':'ffi.String','data':'ab'},"
                           "{'type':'int','data':1},{'type':'bool','data':true},"
                           "{'type':'ffi.String','data':'a longer text'},"
                           "{'type':'ffi.Array','data':[0,0,1,2,1,3,3]}]}"));
  TenonAnyRelease(&text);
  TenonAnyRelease(&array);
  CHECK(strong_count(&object.header) == 1);
  return 0;
}
