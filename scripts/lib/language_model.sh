# Sourced after tools.sh: fetches the language models that examples, tests and a benchmark use.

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

# Fills $TOOLS/distilgpt2 (350 MB), or returns 1.
want_distilgpt2() {
  once distilgpt2 fetch_model distilbert/distilgpt2 \
    config.json=4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a \
    tokenizer.json=8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6 \
    model.safetensors=e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b
}

# Fills $TOOLS/transformers, and sets PYTHON to one that can import it. It needs packages.sh.
need_transformers() {
  need_frameworks_python
  once transformers wheels_for "$PYTHON" transformers==5.27.1 tokenizers==0.23.3 safetensors==0.8.0 \
    huggingface_hub==2.8.0 regex==2026.12.32 tqdm==4.70.2 PyYAML==6.0.5 httpx2==2.18.4 \
    httpcore2==2.18.4 anyio==4.17.0 h11==0.16.0 idna==3.22 truststore==0.10.5 ||
    fail "could not install transformers"
}
