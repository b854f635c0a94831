#include "templates/rendering.h"

#include "templates/engine_types.h"

namespace llamarunner {
namespace {

std::vector<std::string> triggerWordsOf(const common_chat_params& format) {
  std::vector<std::string> words;
  for (const common_grammar_trigger& trigger : format.grammar_triggers) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD) words.push_back(trigger.value);
  }
  return words;
}

}  // namespace

Rendering::Rendering(common_chat_params format)
    : format_(std::make_shared<common_chat_params>(std::move(format))) {}

std::string Rendering::prompt() const { return format_->prompt.str(); }
std::vector<std::string> Rendering::stops() const { return format_->additional_stops; }
bool Rendering::hasGrammar() const { return !format_->grammar.empty(); }

std::vector<PromptPart> Rendering::promptParts() const {
  std::vector<PromptPart> parts;
  for (const auto& part : format_->prompt.parts) parts.push_back({part.text, part.is_input});
  return parts;
}

std::vector<TurnMarker> Rendering::turnMarkers() const {
  std::vector<TurnMarker> markers;
  for (const auto& each : format_->message_delimiters.delimiters)
    markers.push_back({each.delimiter, each.role == COMMON_CHAT_ROLE_USER});
  return markers;
}

ReasoningTracker Rendering::reasoning() const {
  return {format_->thinking_start_tag, format_->thinking_end_tags};
}

std::string Rendering::firstTrigger() const {
  return format_->grammar_triggers.empty() ? "" : format_->grammar_triggers[0].value;
}

// A grammar that looks for the openings itself names them only as tokens.
std::vector<std::string> Rendering::callOpenings() const {
  if (hasBareCalls()) return {};
  std::vector<std::string> tags = triggerWordsOf(*format_);
  if (!tags.empty()) return tags;
  std::ranges::copy_if(format_->preserved_tokens, std::back_inserter(tags), [](const auto& tag) {
    return tag.ends_with("tool_call>") && !tag.starts_with("</");
  });
  return tags;
}

std::set<Token> Rendering::keptTokens(const Vocabulary& vocabulary) const {
  common_params_sampling sampling;
  common_sampling_add_preserved_tokens(sampling, vocabulary.get(), format_->preserved_tokens);
  return sampling.preserved_tokens;
}

ReplyFormat Rendering::replyFormat() const {
  const std::string& prefill = format_->generation_prompt;
  const auto allContent = [&](auto& p) { return p.literal(prefill) + p.content(p.rest()); };
  return {.parser = std::make_shared<const common_peg_arena>(
              format_->parser.empty() ? build_chat_peg_parser(allContent) : format_->parser),
          .prefill = prefill,
          .reasoning = reasoning(),
          .callStarts = triggerWordsOf(*format_),
          .hasBareCalls = hasBareCalls()};
}

void Rendering::addToGrammar(bool allowsSeveralCalls, GrammarSpec& spec) const {
  const common_chat_params& format = *format_;
  std::string& text = spec.texts.emplace_back(format.grammar);
  if (!allowsSeveralCalls) {
    // Formats that wrap each call in tags would repeat them regardless.
    string_replace_all(text, "::= (tool-call space)+\n", "::= tool-call\n");
    string_replace_all(text, "::= (tool-call? space)+\n", "::= tool-call\n");
  }
  spec.prefill = format.generation_prompt;
  spec.reasoning = reasoning();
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

void Rendering::expectGenericCalls(const TemplateInputs& inputs,
                                   const std::vector<std::string>& openings,
                                   const std::string& end) {
  common_chat_params& format = *format_;
  const bool isRequired = inputs.toolMode == ToolMode::Required;
  format.format = COMMON_CHAT_FORMAT_PEG_NATIVE;
  format.parser = build_chat_peg_parser([&](common_chat_peg_builder& p) {
    common_peg_parser start = p.prefix(format.generation_prompt, format.thinking_start_tag);
    if (inputs.continuation == Continuation::None) start += p.space();
    if (!format.thinking_start_tag.empty() && !format.thinking_end_tags.empty()) {
      const std::string& close = format.thinking_end_tags[0];
      start += p.optional(p.space() + p.literal(format.thinking_start_tag) + p.space() +
                          p.reasoning(p.until(close)) + p.literal(close) + p.space());
    }
    const common_peg_parser list = p.standard_json_tools(
        "", "", common_chat_tools_to_json_oaicompat(standInTools(inputs.toolNames)),
        inputs.allowsSeveralCalls,
        /*force_tool_calls=*/true, "name", "arguments", /*array_wrapped=*/true,
        /*function_is_key=*/false, "", "", {"name", "arguments"});
    common_peg_parser opening = p.choice();
    for (const std::string& each : openings) opening |= p.literal(each);
    const common_peg_parser calls = p.trigger_rule("tool-calls", opening + list + p.literal(end));
    return start + p.optional(p.content(p.until_one_of(openings))) +
           (isRequired ? calls : p.optional(calls)) + p.end();
  });
  format.grammar_lazy = !isRequired;
  format.grammar = build_grammar([&](const common_grammar_builder& builder) {
    format.parser.build_grammar(builder, format.grammar_lazy);
  });
  format.grammar_triggers.clear();
  for (const std::string& each : openings)
    format.grammar_triggers.push_back({COMMON_GRAMMAR_TRIGGER_TYPE_WORD, each});
  format.preserved_tokens.insert(format.preserved_tokens.end(), {openings[0], end});
}

Rendering Rendering::withBareAnswer() const {
  common_chat_params format = *format_;
  format.parser = build_chat_peg_parser([&](common_chat_peg_builder& p) {
    return p.literal(format.generation_prompt) + p.tag(kAnswerRule, p.eps());
  });
  format.grammar = "root ::= " + gbnf_format_literal(format.generation_prompt) + " " + kAnswerRule;
  format.grammar_lazy = false;
  return Rendering(std::move(format));
}

}  // namespace llamarunner
