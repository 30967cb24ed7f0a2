-- Calls a kernel from LuaJIT: luajit host.lua LIBTVM_FFI KERNEL_LIBRARY
local ffi = require("ffi")

ffi.cdef([[
enum { FLOAT = 3, DLTENSOR_PTR = 7, FUNCTION = 68, CPU = 1, DL_INT = 0, DL_FLOAT = 2 };
typedef struct {
  int32_t type_index; uint32_t length;
  union { int64_t v_int64; double v_float64; void *v_ptr; };
} Any;
typedef struct {
  void *data; int32_t device_type, device_id, ndim; uint8_t code, bits; uint16_t lanes;
  int64_t *shape, *strides; uint64_t byte_offset;
} DLTensor;
typedef struct { char header[24]; struct { const char *data; size_t size; } kind, message; } Error;
typedef int (*Callback)(void *self, const Any *args, int32_t count, Any *result);

int TenonModuleLoad(const char *path, void **out);
int TenonModuleGetFunction(void *module, const char *name, void **out);
void TenonAnyRelease(Any *value);
int TVMFFIFunctionCreate(void *self, Callback call, void (*deleter)(void *), void **out);
int TVMFFIFunctionCall(void *function, Any *args, int32_t count, Any *result);
void TVMFFIErrorMoveFromRaised(Error **out);
int TVMFFIObjectDecRef(void *object);
]])
local tenon = ffi.load(arg[1])
local C = ffi.C

local function check(status)
  if status == 0 then return end
  local out = ffi.new("Error *[1]")
  tenon.TVMFFIErrorMoveFromRaised(out)
  local kind, message = out[0].kind, out[0].message
  local text = ffi.string(kind.data, kind.size) .. ": " .. ffi.string(message.data, message.size)
  tenon.TVMFFIObjectDecRef(out[0])
  error(text, 0)
end

-- Calls a C function whose last parameter receives a handle; the collector releases that.
local function make(constructor, ...)
  local args = { ... }
  local count = select("#", ...)
  local out = ffi.new("void *[1]")
  args[count + 1] = out
  check(constructor(unpack(args, 1, count + 1)))
  return ffi.gc(out[0], tenon.TVMFFIObjectDecRef)
end

local function call(kernel, ...)
  local count = select("#", ...)
  local args = ffi.new("Any[?]", count, { ... })
  local result = ffi.new("Any")
  check(tenon.TVMFFIFunctionCall(kernel, args, count, result))
  tenon.TenonAnyRelease(result)
end
jit.off(call) -- compiled code may not call back into Lua

local module = make(tenon.TenonModuleLoad, arg[2])
local kernel = make(tenon.TenonModuleGetFunction, module, "map")
local square = make(tenon.TVMFFIFunctionCreate, nil, function(_, args, _, result)
  result.type_index, result.v_float64 = C.FLOAT, args[0].v_float64 ^ 2
  return 0
end, nil)

local data = ffi.new("float[3]", 1, 2, 3)
local shape = ffi.new("int64_t[1]", 3)
local strides = ffi.new("int64_t[1]", 1)
local tensor = ffi.new("DLTensor", data, C.CPU, 0, 1, C.DL_FLOAT, 32, 1, shape, strides)
local x = { type_index = C.DLTENSOR_PTR, v_ptr = tensor }
local f = { type_index = C.FUNCTION, v_ptr = square }
call(kernel, x, f)
print(("%g %g %g"):format(data[0], data[1], data[2]))

tensor.code = C.DL_INT
local _, message = pcall(call, kernel, x, f)
print(message)
