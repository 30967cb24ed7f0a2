// Calls a kernel from Go: CGO_CFLAGS=-IPREFIX/include go run host.go LIBTVM_FFI KERNEL_LIBRARY
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <tenon/tenon.h>

#define API(library, name) ((__typeof__(&name))dlsym(library, #name))
double square(double);

static int call_square(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  *result = TenonAnyFloat(square(args[0].v_float64));
  return 0;
}

// A goroutine may change threads between two C calls, and a raised error stays with its thread.
// So each of these gives its error, or NULL, in the same call.
static void *load(void *library, const char *path, void **kernel, void **callback) {
  void *module = NULL, *error = NULL;
  if (API(library, TenonModuleLoad)(path, &module) ||
      API(library, TenonModuleGetFunction)(module, "map", kernel) ||
      API(library, TVMFFIFunctionCreate)(NULL, call_square, NULL, callback)) {
    API(library, TVMFFIErrorMoveFromRaised)(&error);
  }
  API(library, TVMFFIObjectDecRef)(module);
  return error;
}

// Go's memory may hold no Go pointer when C sees it, so the tensor is described here.
static void *call(void *library, void *kernel, void *data, int code, int64_t size, void *f) {
  int64_t stride;
  DLTensor x = TenonDLTensorStrided(data, TenonDataType(code, 32), 1, &size, &stride);
  TVMFFIAny args[] = {TenonAnyDLTensor(&x), TenonAnyObject(f)}, result = TenonAnyNone();
  if (API(library, TenonFunctionTryCall)(kernel, args, 2, &result)) return result.v_obj;
  API(library, TenonAnyRelease)(&result);
  return NULL;
}

static void release(void *library, void *object) { API(library, TVMFFIObjectDecRef)(object); }
*/
import "C"

import (
	"fmt"
	"log"
	"os"
	"unsafe"
)

var library unsafe.Pointer

//export square
func square(value C.double) C.double { return value * value }

func toError(handle unsafe.Pointer) error {
	if handle == nil {
		return nil
	}
	defer C.release(library, handle)
	text := func(bytes C.TVMFFIByteArray) string { return C.GoStringN(bytes.data, C.int(bytes.size)) }
	cell := C.TVMFFIErrorGetCellPtr(C.TVMFFIObjectHandle(handle))
	return fmt.Errorf("%s: %s", text(cell.kind), text(cell.message))
}

func main() {
	libraryPath, kernelPath := C.CString(os.Args[1]), C.CString(os.Args[2])
	defer C.free(unsafe.Pointer(libraryPath))
	defer C.free(unsafe.Pointer(kernelPath))
	if library = C.dlopen(libraryPath, C.RTLD_NOW); library == nil {
		log.Fatal("cannot open ", os.Args[1])
	}
	var kernel, f unsafe.Pointer
	if err := toError(C.load(library, kernelPath, &kernel, &f)); err != nil {
		log.Fatal(err)
	}
	defer C.release(library, kernel)
	defer C.release(library, f)

	floats := []float32{1, 2, 3}
	data, size := unsafe.Pointer(&floats[0]), C.int64_t(len(floats))
	if err := toError(C.call(library, kernel, data, C.kDLFloat, size, f)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(floats[0], floats[1], floats[2])

	ints := []int32{1, 2, 3}
	fmt.Println(toError(C.call(library, kernel, unsafe.Pointer(&ints[0]), C.kDLInt, size, f)))
}
