/* `resave FROM TO`: prints each tensor's name and dtype, and saves them all again. */
#include "check.h"

int main(int argc, char **argv) {
  CHECK(argc == 3);
  TVMFFIObjectHandle weights, names;
  TVMFFIAny metadata, name, tensor, dtype;
  int64_t count;
  CHECK_OK(TenonWeightsLoad(argv[1], kDLCPU, 0, &weights));
  CHECK_OK(TenonMapKeys(weights, &names) || TenonContainerSize(names, &count));
  for (int64_t at = 0; at < count; ++at) {
    CHECK_OK(TenonArrayGet(names, at, &name) || TenonMapGet(weights, &name, &tensor));
    CHECK((uintptr_t)TenonDLTensorData(TenonAnyGetTensor(&tensor)) % 64 == 0);
    CHECK_OK(TVMFFIDataTypeToString(&TenonAnyGetTensor(&tensor)->dtype, &dtype));
    printf("%s %s\n", TenonAnyGetText(&name).data, TenonAnyGetText(&dtype).data);
  }
  CHECK_OK(CALL(&metadata, "tenon.WeightsMetadata", TenonAnyString(argv[1])));
  CHECK_OK(TenonWeightsSave(argv[2], weights, metadata.v_obj));
  return 0;
}
