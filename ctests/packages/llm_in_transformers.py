"""Prints a line of ids for each prompt's greedy continuation. Takes MODEL COUNT PROMPT..."""

import sys

import tokenizers
import torch
import transformers

folder, count, *prompts = sys.argv[1:]
tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
model = transformers.LlamaForCausalLM.from_pretrained(
    folder, dtype=torch.float32, use_kernels=False
)
for prompt in prompts:
    given = tokenizer.encode(prompt).ids
    whole = model.generate(torch.tensor([given]), do_sample=False, max_new_tokens=int(count))
    added = whole[0, len(given) :].tolist()
    print(*(token for token in added if token != model.config.eos_token_id))
