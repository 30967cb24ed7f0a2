# Sourced after tools.sh: fetches the language model that an example, a test and a benchmark use.

# fetch_model FOLDER REPOSITORY FILE=SHA256...
fetch_model() {
  local file meter=--silent
  [ ! -t 2 ] || meter=--progress-bar
  for file in "${@:3}"; do
    curl --fail --location --show-error --retry 2 --connect-timeout 20 "$meter" \
      --output "$1/${file%=*}" "${HF_ENDPOINT:-https://huggingface.co}/$2/resolve/main/${file%=*}" &&
      (cd "$1" && echo "${file#*=}  ${file%=*}" | sha256sum --check --quiet) || return
  done
}

# Fills $TOOLS/smollm2 (270 MB), or returns 1.
want_language_model() {
  once smollm2 fetch_model HuggingFaceTB/SmolLM2-135M-Instruct \
    config.json=8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a \
    tokenizer.json=9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c \
    model.safetensors=5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
}
