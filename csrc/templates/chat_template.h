// A parsed Jinja chat template. Only this folder uses llama.cpp's code for templates and replies,
// and the headers that other folders include only forward-declare its types.
#pragma once

#include "base/error.h"
#include "hooks/template_limits.h"
#include "templates/rendering.h"

struct common_chat_templates;

namespace llamarunner {

// The template itself failed, and not one of its limits.
class TemplateFailure : public Error {
 public:
  explicit TemplateFailure(const Error& error) : Error(error) {}
};

// Several threads may apply one at once.
class ChatTemplate {
 public:
  // An empty `source` means the model's own.
  ChatTemplate(const llama_model* model, const std::string& source);

  // Both sources, if the model has a second template for conversations with tools.
  const std::string& source() const { return source_; }
  bool hasToolVariant() const { return hasToolVariant_; }
  bool showsCalls() const { return showsCalls_; }
  bool showsSeveralCalls() const { return showsSeveralCalls_; }

  Rendering apply(TemplateInputs inputs, TemplateSize size) const;

 private:
  std::shared_ptr<common_chat_templates> parsed_;
  std::string source_;
  bool hasToolVariant_;
  bool showsCalls_;
  bool showsSeveralCalls_;
  bool showsSystem_;
};

}  // namespace llamarunner
