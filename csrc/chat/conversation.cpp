#include "chat/conversation.h"

#include "base/error.h"
#include "base/random_id.h"
#include "chat/shown_values.h"
#include "chat/skeleton.h"

namespace llamarunner {
namespace {

// How much a template is given to read, which decides how much work it may do.
TemplateSize sizeOf(const FormatChatOptions& options, const History& history) {
  TemplateSize input{history.size(), options.templateArgs.value_or(JsonText()).text.size()};
  for (const Message& message : history) {
    input.bytes += message.content.size() + message.reasoning.size();
    // A repair may give each call a turn of its own.
    input.items += 2 * message.calls.size();
    for (const auto& call : message.calls) input.bytes += call.arguments.size();
  }
  for (const Tool& tool : options.tools) {
    const auto& [name, description, parameters, strict] = tool.function;
    input.bytes += name.size() + description.size() + (parameters ? parameters->text.size() : 0);
  }
  return input;
}

bool holdsInOrder(const std::string& prompt, const History& history) {
  size_t at = 0;
  return std::ranges::all_of(history, [&](const Message& message) {
    const std::string text = stripped(message.content);
    at = prompt.find(text, at);
    return at != std::string::npos && (at += text.size(), true);
  });
}

History oneQuestion() { return {{"user", "Hello"}}; }

}  // namespace

Conversation::Conversation(const ChatTemplate& chatTemplate, const Vocabulary& vocabulary,
                           const FormatChatOptions& options)
    : template_(chatTemplate),
      vocabulary_(vocabulary),
      shield_(vocabulary, template_.source() + kGenericToolTags),
      style_(CallStyle::of(template_.source())),
      followsResult_(!options.messages.empty() && options.messages.back().role == "tool") {
  const auto reads = [&](const char* name) {
    return template_.source().find(name) != std::string::npos;
  };
  const bool readsReasoning = reads("reasoning_content") || reads(".thinking");
  for (const ChatMessage& message : options.messages) {
    const bool isPast = &message != &options.messages.back();
    const auto moved = readsReasoning && isPast ? moveThoughts(message) : std::nullopt;
    history_.push_back(shownMessage(moved && moved->isClosed ? moved->message : message, shield_));
  }
  ignoresMessages_ = options.chatTemplate && !reads("messages");
  size_ = sizeOf(options, history_);
  inputs_.startsReply = options.addAssistant;
  if (options.templateArgs) addArguments(*options.templateArgs);
  addTools(options);
}

void Conversation::addArguments(const JsonText& json) {
  const Json arguments = shield_.hide(Json::parse(json.text));
  for (const auto& [name, value] : arguments.items()) {
    inputs_.variables[name] = value.dump();
    if (name == "enable_thinking" && value.is_boolean()) inputs_.thinks = value.get<bool>();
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
    inputs_.toolNames.push_back(std::move(name));
    tables_.push_back(std::move(table));
  }
  inputs_.toolMode = named ? ToolMode::Required : std::get<ToolMode>(options.toolChoice);
  learnToolSupport();
  // A model whose template takes one call at a time was not trained to make several.
  inputs_.allowsSeveralCalls =
      options.parallelToolCalls && !named && (!showsCalls_ || template_.showsSeveralCalls());
}

void Conversation::learnToolSupport() {
  // The capabilities are those of the `tool_use` variant, which is only used with tools.
  const bool isOtherVariant = tables_.empty() && template_.hasToolVariant();
  showsCalls_ = template_.showsCalls() && !isOtherVariant;
  if (tables_.empty()) return;
  Inputs probe = inputs_;
  probe.messages = oneQuestion();
  probe.startsReply = true;
  probe.toolNames = {"function_name"};
  probe.toolMode = ToolMode::Auto;
  probe.variables.erase("tools");
  try {
    Rendering format = template_.apply(probe, size_);
    hasOwnCalls_ = format.takeOverArguments(1, false).has_value();
    if (!hasOwnCalls_ && format.hasGrammar()) {
      probe.toolMode = ToolMode::Required;
      format = template_.apply(probe, size_);
      hasOwnCalls_ = knowsOnlyRequiredCalls_ = format.takeOverArguments(1, false).has_value();
    }
    showsTools_ = format.prompt().find("function_name") != std::string::npos &&
                  (hasOwnCalls_ || style_.isOwn);
    ownOpenings_ = format.callOpenings();
    if (showsTools_ && !hasOwnCalls_) usualSystem_ = usualSystem(probe);
    if (hasOwnCalls_ && !showsTools_ && showsCalls_ && !format.firstTrigger().empty())
      exampleCall_ = exampleCall(probe, format.firstTrigger());
  } catch (const TemplateFailure&) {
    hasOwnCalls_ = false;
  }
  // A model that is shown neither its tools nor a call of its own could not guess at them.
  hasOwnCalls_ &= showsTools_ || !exampleCall_.empty();
  showsCalls_ &= hasOwnCalls_;
  if (!showsTools_) style_ = CallStyle();
}

// The template's default system message, found by rendering with and without one of ours.
std::string Conversation::usualSystem(Inputs probe) const {
  const std::string without = template_.apply(probe, size_).prompt();
  const std::string word = randomId(16);
  probe.messages.insert(probe.messages.begin(), {"system", word});
  const std::vector<std::string> around = splitAt(template_.apply(probe, size_).prompt(), word);
  if (around.size() != 2 || !without.starts_with(around[0])) return "";
  const std::string rest = without.substr(around[0].size());
  if (!rest.ends_with(around[1])) return "";
  return shield_.protect(rest.substr(0, rest.size() - around[1].size()));
}

std::string Conversation::exampleCall(Inputs probe, const std::string& start) const {
  probe.messages.push_back(
      {.role = "assistant",
       .calls = {{"function_name", R"({"argument_name": "value"})", "call00000"}}});
  probe.startsReply = false;
  std::string text = template_.apply(probe, size_).prompt();
  text.erase(0, text.rfind(start));
  for (const Marker& marker : vocabulary_.findMarkers(text)) {
    if (vocabulary_.endsGeneration(marker.token))
      return shield_.protect(text.substr(0, marker.start));
  }
  return shield_.protect(text);
}

std::vector<std::string> Conversation::callOpenings() const {
  return hasOwnCalls_ ? ownOpenings_ : style_.openings();
}

FalseStarts Conversation::falseStarts(bool hasSchema, bool mayDecline) const {
  FalseStarts starts = falseStartsOf(
      {callOpenings(), toolNames(), !hasOwnCalls_, followsResult_, hasSchema, mayDecline});
  // After a prefill, nothing that the model writes is first.
  if (inputs_.continuation != Continuation::None)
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
  probe.startsReply = true;
  return stripped(render(oneQuestion(), probe).reasoning().start()) == kThoughtsStart;
}

void Conversation::continueLastMessage(const ChatMessage& given) {
  Message& last = history_.back();
  if (last.role != "assistant" || !last.calls.empty()) return;
  if (history_.size() == 1) {
    throw optionError("messages", "a prefilled assistant message needs a message before it");
  }
  // The engine writes its own reasoning block before the content, so move the caller's into it.
  if (const auto moved = moveThoughts(given); moved && hasThoughts()) {
    last = shownMessage(moved->message, shield_);
    last.toolName = "assistant";  // the engine passes over a message with no field set
    inputs_.continuation = moved->isClosed ? Continuation::Content : Continuation::Reasoning;
  } else if (last.content.empty() && last.reasoning.empty()) {
    history_.pop_back();
  } else {
    inputs_.continuation = Continuation::Auto;
  }
}

Rendering Conversation::render(History history, Inputs inputs) const {
  if (mayCallTools() && !showsTools_) describeTools(history, shownTools_, exampleCall_);
  if (mayCallTools() && showsTools_ && !hasOwnCalls_)
    adviseOnCalls(history, usualSystem_, shield_.protect(style_.start));
  inputs.messages = std::move(history);
  if (showsTools_) inputs.variables["tools"] = shownTools_.dump();
  if (!showsTools_ && !tables_.empty()) inputs.variables.erase("tools");
  if (knowsOnlyRequiredCalls_ && inputs.toolMode == ToolMode::Auto)
    inputs.toolMode = ToolMode::Required;
  if (hasOwnCalls_) return template_.apply(std::move(inputs), size_);
  inputs.toolNames.clear();
  inputs.toolMode = ToolMode::Auto;
  return template_.apply(std::move(inputs), size_);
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
  probe.continuation = Continuation::None;
  const auto fails = [&] {
    try {
      render(oneQuestion(), probe);
      return false;
    } catch (const TemplateFailure&) {
      return true;
    }
  };
  if (!showsTools_ || !fails()) return;
  const Json asWritten = shownTools_;
  for (Json& tool : shownTools_) spellOutDefaults(tool["function"]["parameters"]);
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
      const auto missing = skeleton.firstMissing(render(std::move(history), inputs_).prompt());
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

Rendering Conversation::apply() {
  if (ignoresMessages_) return render(history_, inputs_);
  // Most conversations need no repair: finding each message's text in the prompt proves that.
  if (isPlain(history_)) {
    try {
      Rendering format = render(history_, inputs_);
      if (holdsInOrder(format.prompt(), history_)) return format;
    } catch (const TemplateFailure&) {  // NOLINT(bugprone-empty-catch): it comes again below
    }
  }
  simplifyToolsIfNeeded();
  reshape(history_, findRepairs());
  return render(history_, inputs_);
}

Rendering Conversation::applyForAnswer() const {
  Inputs inputs = inputs_;
  inputs.toolMode = ToolMode::None;
  inputs.hasAnswerSchema = true;
  return render(history_, std::move(inputs));
}

Syntax Conversation::takeOverCalls(Rendering& format) const {
  if (!hasOwnCalls_) format.expectGenericCalls(inputs_, style_.openings(), style_.end);
  // A model that is free to talk before a required call may never get to it.
  const bool onlyCalls = mustCallTools() && inputs_.continuation == Continuation::None;
  auto syntax = format.takeOverArguments(tables_.size(), onlyCalls);
  if (!syntax) throw optionError("tools", "the chat template has no format for these calls");
  if (hasOwnCalls_ && knowsOnlyRequiredCalls_ && !mustCallTools()) format.makeCallsOptional();
  format.triggerOnNames(toolNames());
  return std::move(*syntax);
}

}  // namespace llamarunner
