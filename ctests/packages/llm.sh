# examples/llm gives the tokens that transformers gives, on one rank and on three.
source "$SOURCE/ctests/packages/packages.bash"
source "$SOURCE/scripts/lib/language_model.sh"

need curl micromamba
want_language_model ||
  { echo "skipped: HuggingFaceTB/SmolLM2-135M-Instruct could not be downloaded" && exit 77; }
need_transformers

# The first runs to the limit. The second has digits, other scripts and the end of a turn.
story="Once upon a time, there was a"
chat=$'<|im_start|>user\nIs 1024 größer than 7? Answer yes or no.<|im_end|>\n<|im_start|>assistant\n'
HF_HUB_OFFLINE=1 HF_HOME="$WORK/hub" OMP_NUM_THREADS=1 PYTHONPATH="$TOOLS/transformers" \
  "$PYTHON" "$HERE/llm_in_transformers.py" "$TOOLS/smollm2" 20 "$story" "$chat" >reference
mapfile -t wanted <reference
[ "$(wc -w <<<"${wanted[0]}")" = 20 ] || fail "the reference gave: ${wanted[*]}"

export TENON_LIBRARY="$LIBRARY"
ids() { "$SOURCE/examples/llm/run" --tokens 20 --ids "$@" | paste -sd ' '; }
expect_output "${wanted[0]}" ids "$story"
expect_output "${wanted[1]}" ids "$chat"
expect_output "${wanted[0]}" ids --ranks 3 "$story"
expect_output " Paris." "$SOURCE/examples/llm/run" --tokens 2 "The capital of France is"
