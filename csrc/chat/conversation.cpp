#include "chat/conversation.h"

#include "base/error.h"
#include "base/random_id.h"
#include "base/utf8.h"
#include "chat/parser_surgery.h"
#include "chat/reply_format.h"
#include "chat/shown_values.h"
#include "chat/skeleton.h"

namespace llamarunner {
namespace {

constexpr size_t kLongestReason = 300;

// The template itself failed, and not one of its limits.
class TemplateFailure : public Error {
 public:
  explicit TemplateFailure(const Error& error) : Error(error) {}
};

// How much a template is given to read, which decides how much work it may do.
TemplateInput sizeOf(const FormatChatOptions& options, const History& history) {
  TemplateInput input{history.size(), options.templateArgs.value_or(JsonText()).text.size()};
  for (const common_chat_msg& message : history) {
    input.bytes += message.content.size() + message.reasoning_content.size();
    // A repair may give each call a turn of its own.
    input.items += 2 * message.tool_calls.size();
    for (const auto& call : message.tool_calls) input.bytes += call.arguments.size();
  }
  for (const Tool& tool : options.tools) {
    const auto& [name, description, parameters, strict] = tool.function;
    input.bytes += name.size() + description.size() + (parameters ? parameters->text.size() : 0);
  }
  return input;
}

bool holdsInOrder(const std::string& prompt, const History& history) {
  size_t at = 0;
  return std::ranges::all_of(history, [&](const common_chat_msg& message) {
    const std::string text = string_strip(message.content);
    at = prompt.find(text, at);
    return at != std::string::npos && (at += text.size(), true);
  });
}

// The tags that start a call. A grammar that looks for them itself names them only as tokens.
std::vector<std::string> openingsOf(const common_chat_params& format) {
  if (hasBareCalls(format)) return {};
  std::vector<std::string> tags = triggerWordsOf(format);
  if (!tags.empty()) return tags;
  std::ranges::copy_if(format.preserved_tokens, std::back_inserter(tags), [](const auto& tag) {
    return tag.ends_with("tool_call>") && !tag.starts_with("</");
  });
  return tags;
}

History oneQuestion() {
  History history(1);
  history[0].role = "user";
  history[0].content = "Hello";
  return history;
}

}  // namespace

// The engine's messages quote the template over several lines, and end with the cause.
void blaming(const char* path, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    const std::string reason = string_strip(error.what());
    const size_t cause = reason.rfind("Error: ");
    const std::string line = reason.substr(cause == std::string::npos ? 0 : cause + 7);
    const std::string shown = validUtf8(line.substr(0, std::min(line.find('\n'), kLongestReason)));
    throw TemplateFailure(optionError(path, "the chat template failed: " + shown));
  }
}

Conversation::Conversation(const common_chat_templates* templates, const Vocabulary& vocabulary,
                           const FormatChatOptions& options)
    : templates_(templates),
      vocabulary_(vocabulary),
      source_(common_chat_templates_source(templates) +
              common_chat_templates_source(templates, "tool_use")),
      capabilities_(common_chat_templates_get_caps(templates)),
      shield_(vocabulary, source_ + kGenericToolTags),
      style_(CallStyle::of(source_)),
      followsResult_(!options.messages.empty() && options.messages.back().role == "tool") {
  const bool readsReasoning = source_.find("reasoning_content") != std::string::npos ||
                              source_.find(".thinking") != std::string::npos;
  for (const ChatMessage& message : options.messages) {
    const bool isPast = &message != &options.messages.back();
    const auto moved = readsReasoning && isPast ? moveThoughts(message) : std::nullopt;
    history_.push_back(shownMessage(moved && moved->isClosed ? moved->message : message, shield_));
  }
  ignoresMessages_ = options.chatTemplate && source_.find("messages") == std::string::npos;
  size_ = sizeOf(options, history_);
  inputs_.add_generation_prompt = options.addAssistant;
  inputs_.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
  inputs_.chat_template_kwargs["is_conversation"] = "true";
  if (options.templateArgs) addArguments(*options.templateArgs);
  addTools(options);
}

void Conversation::addArguments(const JsonText& json) {
  const common_json arguments = shield_.hide(common_json::parse(json.text));
  for (const auto& [name, value] : arguments.items()) {
    inputs_.chat_template_kwargs[name] = value.dump();
    if (name == "enable_thinking" && value.is_boolean())
      inputs_.enable_thinking = value.get<bool>();
  }
}

// The template gets each tool as it was written, and the engine's parser only a stand-in.
void Conversation::addTools(const FormatChatOptions& options) {
  const auto* named = std::get_if<Tool>(&options.toolChoice);
  std::vector<std::pair<std::string, std::string>> offered;  // a name and a table
  for (const Tool& tool : options.tools) {
    const Function& function = tool.function;
    if (named && function.name != named->function.name) continue;
    CompiledSchema parameters(function.parameters ? function.parameters->text : "{}");
    shownTools_.push_back(shield_.hide(shownTool(function, parameters.schema)));
    offered.emplace_back(function.name, std::move(parameters.table));
  }
  // In some formats nothing ends a name, so the parser must try `read_all` before `read`.
  std::ranges::stable_sort(offered, std::greater(),
                           [](const auto& each) { return each.first.size(); });
  for (auto& [name, table] : offered) {
    inputs_.tools.push_back({name, "", standInParameters(tables_.size())});
    tables_.push_back(std::move(table));
  }
  const ToolMode mode = named ? ToolMode::Required : std::get<ToolMode>(options.toolChoice);
  if (mode == ToolMode::Required) inputs_.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
  if (mode == ToolMode::None) inputs_.tool_choice = COMMON_CHAT_TOOL_CHOICE_NONE;
  learnToolSupport();
  // A model whose template takes one call at a time was not trained to make several.
  inputs_.parallel_tool_calls =
      options.parallelToolCalls && !named && (!showsCalls_ || can("supports_parallel_tool_calls"));
}

void Conversation::learnToolSupport() {
  // The capabilities are those of the `tool_use` variant, which is only used with tools.
  const bool isOtherVariant =
      tables_.empty() && !common_chat_templates_source(templates_, "tool_use").empty();
  showsCalls_ = can("supports_tool_calls") && !isOtherVariant;
  if (tables_.empty()) return;
  Inputs probe = inputs_;
  probe.messages = oneQuestion();
  probe.add_generation_prompt = true;
  probe.tools = {{"function_name", "Does a thing.", standInParameters(0)}};
  probe.tool_choice = COMMON_CHAT_TOOL_CHOICE_AUTO;
  probe.chat_template_kwargs.erase("tools");
  try {
    common_chat_params format = applyTemplate(probe);
    hasOwnCalls_ = takeOverArguments(format, 1, false).has_value();
    if (!hasOwnCalls_ && !format.grammar.empty()) {
      probe.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
      format = applyTemplate(probe);
      hasOwnCalls_ = knowsOnlyRequiredCalls_ = takeOverArguments(format, 1, false).has_value();
    }
    showsTools_ = format.prompt.str().find("function_name") != std::string::npos &&
                  (hasOwnCalls_ || style_.isOwn);
    ownOpenings_ = openingsOf(format);
    if (showsTools_ && !hasOwnCalls_) usualSystem_ = usualSystem(probe);
    if (hasOwnCalls_ && !showsTools_ && showsCalls_ && !format.grammar_triggers.empty())
      exampleCall_ = exampleCall(probe, format.grammar_triggers[0].value);
  } catch (const TemplateFailure&) {
    hasOwnCalls_ = false;
  }
  // A model that is shown neither its tools nor a call of its own could not guess at them.
  hasOwnCalls_ &= showsTools_ || !exampleCall_.empty();
  showsCalls_ &= hasOwnCalls_;
  if (!showsTools_) style_ = CallStyle();
}

// What the template writes where a system message would go.
std::string Conversation::usualSystem(Inputs probe) const {
  const std::string without = applyTemplate(probe).prompt.str();
  common_chat_msg& system = *probe.messages.emplace(probe.messages.begin());
  system.role = "system";
  const std::string word = system.content = randomId(16);
  const std::vector<std::string> around = string_split(applyTemplate(probe).prompt.str(), word);
  if (around.size() != 2 || !without.starts_with(around[0])) return "";
  const std::string rest = without.substr(around[0].size());
  if (!rest.ends_with(around[1])) return "";
  return shield_.protect(rest.substr(0, rest.size() - around[1].size()));
}

std::string Conversation::exampleCall(Inputs probe, const std::string& start) const {
  common_chat_msg& turn = probe.messages.emplace_back();
  turn.role = "assistant";
  turn.tool_calls = {{"function_name", R"({"argument_name": "value"})", "call00000"}};
  probe.add_generation_prompt = false;
  std::string text = applyTemplate(probe).prompt.str();
  text.erase(0, text.rfind(start));
  for (const Marker& marker : vocabulary_.findMarkers(text)) {
    if (vocabulary_.endsGeneration(marker.token))
      return shield_.protect(text.substr(0, marker.start));
  }
  return shield_.protect(text);
}

std::vector<std::string> Conversation::toolNames() const {
  std::vector<std::string> names(inputs_.tools.size());
  std::ranges::transform(inputs_.tools, names.begin(), &common_chat_tool::name);
  return names;
}

std::vector<std::string> Conversation::callOpenings() const {
  return hasOwnCalls_ ? ownOpenings_ : style_.openings();
}

FalseStarts Conversation::falseStarts(bool hasSchema, bool mayDecline) const {
  FalseStarts starts = falseStartsOf(
      {callOpenings(), toolNames(), !hasOwnCalls_, followsResult_, hasSchema, mayDecline});
  // After a prefill, nothing that the model writes is first.
  if (inputs_.continue_final_message != COMMON_CHAT_CONTINUATION_NONE)
    std::erase_if(starts.all, [](const FalseStart& start) { return start.isOnlyFirst; });
  return starts;
}

void Conversation::addToQuestion(const std::string& text) {
  if (text.empty()) return;
  const auto question = std::find_if(history_.rbegin(), history_.rend(),
                                     [](const auto& message) { return message.role == "user"; });
  std::string& content = (question == history_.rend() ? history_.front() : *question).content;
  content += "\n\n" + shield_.hide(text);
  size_.bytes += text.size();
}

bool Conversation::hasThoughts() const {
  Inputs probe = inputs_;
  probe.add_generation_prompt = true;
  return string_strip(render(oneQuestion(), probe).thinking_start_tag) == kThoughtsStart;
}

void Conversation::continueLastMessage(const ChatMessage& given) {
  common_chat_msg& last = history_.back();
  if (last.role != "assistant" || !last.tool_calls.empty()) return;
  if (history_.size() == 1) {
    throw optionError("messages", "a prefilled assistant message needs a message before it");
  }
  // The engine writes a block of its own before the content, so the caller's must become that.
  if (const auto moved = moveThoughts(given); moved && hasThoughts()) {
    last = shownMessage(moved->message, shield_);
    last.tool_name = "assistant";  // the engine passes over a message with no field set
    inputs_.continue_final_message =
        moved->isClosed ? COMMON_CHAT_CONTINUATION_CONTENT : COMMON_CHAT_CONTINUATION_REASONING;
  } else if (last.content.empty() && last.reasoning_content.empty()) {
    history_.pop_back();
  } else {
    inputs_.continue_final_message = COMMON_CHAT_CONTINUATION_AUTO;
  }
}

common_chat_params Conversation::applyTemplate(Inputs inputs) const {
  History& messages = inputs.messages;
  if (!can("supports_system_role") && messages[0].role == "system" &&
      (messages.size() == 1 || messages[1].role != "user")) {
    // The engine would drop it, or put it into the assistant's mouth.
    messages[0].role = "user";
  }
  common_chat_params format;
  withTemplateLimits(size_, [&] {
    blaming("messages", [&] { format = common_chat_templates_apply(templates_, inputs); });
  });
  return format;
}

common_chat_params Conversation::render(History history, Inputs inputs) const {
  if (mayCallTools() && !showsTools_) describeTools(history, shownTools_, exampleCall_);
  if (mayCallTools() && showsTools_ && !hasOwnCalls_)
    adviseOnCalls(history, usualSystem_, shield_.protect(style_.start));
  inputs.messages = std::move(history);
  if (showsTools_) inputs.chat_template_kwargs["tools"] = shownTools_.dump();
  if (!showsTools_ && !tables_.empty()) inputs.chat_template_kwargs.erase("tools");
  if (knowsOnlyRequiredCalls_ && inputs.tool_choice == COMMON_CHAT_TOOL_CHOICE_AUTO)
    inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
  if (hasOwnCalls_) return applyTemplate(std::move(inputs));
  inputs.tools.clear();
  inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_AUTO;
  return applyTemplate(std::move(inputs));
}

CallsAsText Conversation::callsAsText() const {
  return [this](History& history) { writeCallsAsText(history, CallStyle(), shield_); };
}

void Conversation::reshape(History& history, Repairs repairs) const {
  linkResults(history);
  if (!showsCalls_) writeCallsAsText(history, style_, shield_);
  repair(history, repairs, callsAsText());
}

// A template that walks through a schema may trip over a part that it does not expect.
void Conversation::simplifyToolsIfNeeded() {
  Inputs probe = inputs_;
  probe.continue_final_message = COMMON_CHAT_CONTINUATION_NONE;
  const auto fails = [&] {
    try {
      render(oneQuestion(), probe);
      return false;
    } catch (const TemplateFailure&) {
      return true;
    }
  };
  if (!showsTools_ || !fails()) return;
  const common_json asWritten = shownTools_;
  for (common_json& tool : shownTools_) spellOutDefaults(tool["function"]["parameters"]);
  if (!fails()) return;
  shownTools_ = asWritten;
  showsTools_ = showsCalls_ = hasOwnCalls_ = false;
  style_ = CallStyle();
}

Repairs Conversation::findRepairs() const {
  Skeleton skeleton(history_);
  std::optional<Error> firstFault;
  const auto works = [&](Repairs repairs) {
    History history = skeleton.history;
    reshape(history, repairs);
    try {
      const auto missing = skeleton.firstMissing(render(std::move(history), inputs_).prompt.str());
      if (missing && !firstFault)
        firstFault =
            optionError(itemPath("messages", *missing), "the chat template cannot show it");
      return !missing;
    } catch (const TemplateFailure& failure) {
      if (!firstFault) firstFault = failure;
      return false;
    }
  };
  if (works(0)) return 0;
  History linked = skeleton.history;
  reshape(linked, 0);
  for (const Repairs repairs : possibleRepairs(linked, callsAsText())) {
    if (repairs != 0 && works(repairs)) return repairs;
  }
  throw Error(firstFault.value());  // NOLINT(bugprone-unchecked-optional-access): set by `works`
}

common_chat_params Conversation::apply() {
  if (ignoresMessages_) return render(history_, inputs_);
  // Most conversations need no repair, and their own words show that none was lost.
  if (isPlain(history_)) {
    try {
      common_chat_params format = render(history_, inputs_);
      if (holdsInOrder(format.prompt.str(), history_)) return format;
    } catch (const TemplateFailure&) {  // NOLINT(bugprone-empty-catch): it comes again below
    }
  }
  simplifyToolsIfNeeded();
  reshape(history_, findRepairs());
  return render(history_, inputs_);
}

common_chat_params Conversation::applyForAnswer() const {
  Inputs inputs = inputs_;
  inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_NONE;
  inputs.json_schema = standInAnswer();
  return render(history_, std::move(inputs));
}

Syntax Conversation::takeOverCalls(common_chat_params& format) const {
  if (!hasOwnCalls_) expectGenericCalls(inputs_, style_, format);
  // A model that is free to talk before a required call may never get to it.
  const bool onlyCalls =
      mustCallTools() && inputs_.continue_final_message == COMMON_CHAT_CONTINUATION_NONE;
  auto syntax = takeOverArguments(format, tables_.size(), onlyCalls);
  if (!syntax) throw optionError("tools", "the chat template has no format for these calls");
  if (hasOwnCalls_ && knowsOnlyRequiredCalls_ && !mustCallTools()) makeCallsOptional(format);
  triggerOnNames(format, toolNames());
  return std::move(*syntax);
}

}  // namespace llamarunner
