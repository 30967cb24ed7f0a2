# Our headers compile before or after upstream's and DLPack's, and can stand in for them.
source "$SOURCE/ctests/script.sh"

includes=(-I"$SOURCE/include" -isystem "$UPSTREAM_WHEEL/include")
use='int use(TVMFFIAny *any) { return TVMFFITensorGetDLTensorPtr(any->v_obj)->ndim; }'
for theirs in dlpack/dlpack.h tvm/ffi/c_api.h tvm/ffi/extra/c_env_api.h; do
  printf '#include <%s>\n' "$theirs" tenon/tenon.h >after.c
  printf '#include <%s>\n' tenon/tenon.h "$theirs" >before.c
  for file in before.c after.c; do
    echo "$use" >>"$file"
    cc -std=c11 "${STRICT[@]}" "${includes[@]}" -fsyntax-only "$file"
    c++ -std=c++17 -xc++ "${STRICT[@]}" "${includes[@]}" -fsyntax-only "$file"
  done
done

# Ours come first here, so all of upstream's C++ is compiled against our declarations.
{
  echo '#include <tenon/tenon.hpp>'
  (cd "$UPSTREAM_WHEEL/include" && find tvm -name '*.h' -not -path '*/cuda/*') | sort |
    sed 's/.*/#include <&>/'
} >whole.cc
c++ -std=c++20 "${STRICT[@]}" "${includes[@]}" -fsyntax-only whole.cc
