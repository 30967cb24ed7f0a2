# `tenon inspect`.
source "$SOURCE/ctests/command/command.bash"

expect_output 'find(Map[str, Array[float]], Callable[[int], bool]) -> str | None
    Finds a key.

      Or \u{1b}[2Jnot.

Global functions:
  demo.square(float) -> float

Types:
  demo.Counter(ffi.Object)
    count: int
        So far.
    name: str (read-only)
    static limit() -> int
        The most.
    add(demo.Counter, int) -> int' tenon inspect registers.so
expect_status 0 "It can run on this machine." tenon inspect registers.so
expect_json 'report["can_run"] and [g["name"] for g in report["globals"]] == ["demo.square"]
  and report["functions"][0]["schema"]["type"] == "ffi.Function"
  and report["types"][0]["methods"][0]["static"]' registers.so

# library NAME SOURCE [FLAG...]
library() { cc -shared -fPIC -x c - -x none -o "$1" "${@:3}" <<<"$2"; }

library empty.so ""
expect_output "it exports no functions" tenon inspect empty.so

needy='int one(void), two(void), TVMFFIFunctionCall(void), TVMBackendFreeWorkspace(void);
int __tvm_ffi_needy(void) { return one() + two() + TVMFFIFunctionCall() + TVMBackendFreeWorkspace(); }'
library needy.so.1 "$needy" -Wl,-z,lazy
expect_status 0 $'lacks:\n  symbol ' tenon inspect needy.so.1
expect_output "needy(...)" cat out.txt
expect_json 'missing == [("symbol", "one"), ("symbol", "two")] and report["loaded"]' needy.so.1

library eager.so "$needy __attribute__((constructor)) static void start(void) { one(); }" -Wl,-z,lazy
expect_json 'missing == [("symbol", "one"), ("symbol", "two")] and not report["loaded"]' eager.so

library misspelt.so 'int __tvm_ffi_scael(void); int (*declared)(void) = __tvm_ffi_scael;'
expect_status 1 "__tvm_ffi_scael: is that name misspelt" tenon inspect misspelt.so

library libone.so "int one(void) { return 1; }"
library libtwo.so "int two(void) { return 2; }"
library linked.so "$needy" -L. -lone -ltwo -Wl,-rpath,\$ORIGIN
expect_json 'report["can_run"]' linked.so
rm libone.so libtwo.so
expect_status 1 "library libtwo.so" tenon inspect linked.so
expect_output "needy(...)" cat out.txt
expect_json 'missing[:2] == [("library", "libone.so"), ("library", "libtwo.so")]
  and not report["loaded"] and not report["can_run"]' linked.so

echo 'OLD { one; };' >old.map && echo 'NEW { one; };' >new.map
library libone.so "int one(void) { return 1; }" -Wl,--version-script=new.map
library newer.so "int one(void); int use(void) { return one(); }" -L. -lone -Wl,-rpath,\$ORIGIN
library libone.so "int one(void) { return 1; }" -Wl,--version-script=old.map
expect_json '("version", "NEW") in missing' newer.so

embed() { library embeds.so "$(python3 "$SOURCE/ctests/command/embed.py" "$@")"; }

embed vulkan=spv= opencl=cl=
expect_json 'missing == [("loader", "ffi.Module.load_from_bytes." + kind) for kind in ("opencl", "vulkan")]
  and report["loaded"] and not report["globals"]' embeds.so

embed "cuda=ptx=.target sm_90"
expect_status 0 "driver CUDA: cannot open TENON_CUDA_LIBRARY: /no/cuda.so" tenon inspect embeds.so
expect_output $'GPU code:\n  cuda ptx compute_90, 13 bytes\n    step' cat out.txt
embed "cuda=cuda=void step() {}"
TENON_NVRTC_LIBRARY=/no/nvrtc.so expect_json 'missing == [("compiler", "NVRTC"), ("driver", "CUDA")]' embeds.so
embed "cuda=spv="
expect_json 'not report["can_run"] and "is unknown" in report["missing"][0]["reason"]' embeds.so
embed asc=aibin=
expect_json '"code for Ascend" in report["missing"][-1]["reason"]' embeds.so

# The simulated GPUs are an sm_90, an sm_86, a gfx942 and a gfx90a.
export TENON_CUDA_LIBRARY="$SIMS/libsim_cuda13.so" TENON_HIP_LIBRARY="$SIMS/libsim_hip7.so"
cubin=$'cuda=cubin=\x7fELF -arch'
for code in "$cubin sm_"{80,90,90a} "cuda=ptx=.target sm_75" "hip=hsaco=amdhsa--gfx"{942,9-4-generic}; do
  embed "$code"
  expect_json 'report["can_run"]' embeds.so
done
for code in "$cubin sm_"{89,100a,100} "cuda=ptx=.target sm_"{100,80a} "hip=hsaco=amdhsa--gfx"{1100,9-generic}; do
  embed "$code"
  expect_json 'missing == [("device", *report["device_code"][0]["architectures"])]' embeds.so
done

printf '.version 9.0\n.target sm_80\n.visible .entry step()\n{\n}\n' >bare.ptx
expect_status 0 "It can run on this machine." tenon inspect bare.ptx
expect_output $'GPU code:\n  cuda ptx compute_80, 54 bytes\n    step' cat out.txt
TENON_SIM_CUDA=version=12090 expect_status 0 "needs version 13.0 or later" tenon inspect bare.ptx

echo "not a library" >text.so
head -c 5000 add.so >half.so
mkfifo pipe.so
for bad in absent.so text.so half.so pipe.so .; do
  expect_status 1 "tenon: error: " tenon inspect "$bad"
  [ "$(wc -l <err.txt)" = 1 ] && grep -qF "$WORK" err.txt || fail "$bad: $(cat err.txt)"
done
