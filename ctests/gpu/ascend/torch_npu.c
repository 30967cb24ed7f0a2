/* Stands in for torch_npu, of which Tenon sees only the name of its library. */
int torch_npu_is_loaded;
