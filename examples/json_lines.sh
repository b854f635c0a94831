#!/bin/sh
# Two prompts for one load of the model. Needs jq. Usage: json_lines.sh [MODEL]
set -eu

for country in France Italy; do
  jq -cn --arg question "What is the capital of $country?" \
    '{messages: [{role: "user", content: $question}], temp: 0, n: 10}'
done |
  llamarunner run -m "${1:-HuggingFaceTB/SmolLM2-135M-Instruct}" --jsonl |
  jq -j --unbuffered 'if .error then .error.message | halt_error(1) else .content // "\n" end'
