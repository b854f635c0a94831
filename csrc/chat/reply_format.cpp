#include "chat/reply_format.h"

#include "chat/parser_surgery.h"

namespace llamarunner {

ReplyFormat::ReplyFormat(const common_chat_params& format)
    : parser(format.parser),
      prefill(format.generation_prompt),
      reasoning(format.thinking_start_tag, format.thinking_end_tags),
      callStarts(triggerWordsOf(format)),
      hasBareCalls(llamarunner::hasBareCalls(format)) {
  if (parser.empty()) {
    parser =
        build_chat_peg_parser([&](auto& p) { return p.literal(prefill) + p.content(p.rest()); });
  }
}

std::vector<std::string> triggerWordsOf(const common_chat_params& format) {
  std::vector<std::string> words;
  for (const common_grammar_trigger& trigger : format.grammar_triggers) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD) words.push_back(trigger.value);
  }
  return words;
}

void addToGrammar(const common_chat_params& format, bool allowsSeveralCalls, GrammarSpec& spec) {
  std::string& text = spec.texts.emplace_back(format.grammar);
  if (!allowsSeveralCalls) {
    // Formats that wrap each call in tags would repeat them regardless.
    string_replace_all(text, "::= (tool-call space)+\n", "::= tool-call\n");
    string_replace_all(text, "::= (tool-call? space)+\n", "::= tool-call\n");
  }
  spec.prefill = format.generation_prompt;
  spec.reasoning = {format.thinking_start_tag, format.thinking_end_tags};
  if (!format.grammar_lazy) return;
  for (const common_grammar_trigger& trigger : format.grammar_triggers) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_TOKEN) {
      spec.triggerTokens.push_back(trigger.token);
    } else if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD) {
      spec.triggerWords.push_back(trigger.value);
    } else {
      const bool whole = trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL;
      spec.triggerPatterns.push_back(whole ? "^(?:" + trigger.value + ")$" : trigger.value);
    }
  }
}

void expectBareAnswer(common_chat_params& format) {
  format.parser = build_chat_peg_parser([&](common_chat_peg_builder& p) {
    return p.literal(format.generation_prompt) + p.tag(kAnswerRule, p.eps());
  });
  format.grammar = "root ::= " + gbnf_format_literal(format.generation_prompt) + " " + kAnswerRule;
  format.grammar_lazy = false;
}

}  // namespace llamarunner
