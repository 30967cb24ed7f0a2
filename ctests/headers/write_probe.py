"""Writes a C program that repeats the prototypes of upstream's headers and prints their numbers."""

import re
import sys
from pathlib import Path

HEADERS = ["dlpack/dlpack.h", "tvm/ffi/c_api.h", "tvm/ffi/extra/c_env_api.h"]

text = "\n".join(Path(sys.argv[1], header).read_text() for header in HEADERS)
text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)
prototypes = re.findall(r"^TVM_FFI_DLL .*?;", text, flags=re.S | re.M)
prototypes += re.findall(r"^typedef [^;{]*;", text, flags=re.M)

numbers = re.findall(r"\bk(?:DL|TVMFFI)\w+", text)
numbers += re.findall(r"#define (\w*(?:VERSION|FLAG)\w*)", text)
text = re.sub(r"^#ifdef __cplusplus\n(?:(?!#endif).)*?#else\n", "", text, flags=re.S | re.M)
text = re.sub(r"^#.*", "", text, flags=re.M)
for body, name in re.findall(r"^typedef struct[^{]*\{(.*?)^\} (\w+);", text, flags=re.S | re.M):
    numbers.append(f"sizeof({name})")
    for member in body.split(";"):
        if field := re.search(r"\(\*(\w+)\)|(\w+)(?:\[\d+\])?\s*$", member):
            field = field[1] or field[2]
            numbers += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]

print("#include <stdio.h>", *(f"#include <{header}>" for header in HEADERS), sep="\n")
print('#ifdef __cplusplus\nextern "C" {\n#endif', *prototypes, sep="\n")
print("#ifdef __cplusplus\n}\n#endif\nint main(void) {")
for number in dict.fromkeys(numbers):
    print(f'  printf("%s = %lld\\n", "{number}", (long long)({number}));')
print("}")
