"""OpenAI's routes: completions, chat completions, responses and embeddings."""

from .._http.endpoint import Route
from .chat import complete_chat, count_chat_tokens
from .completions import complete_text
from .embeddings import embed
from .responses import count_input_tokens, delete_response, respond

ROUTES = [
    Route("POST", "/v1/chat/completions /chat/completions", complete_chat, can_stream=True),
    Route(
        "POST",
        "/v1/chat/completions/input_tokens /chat/completions/input_tokens",
        count_chat_tokens,
    ),
    Route("POST", "/v1/completions", complete_text, can_stream=True),
    Route("POST", "/v1/responses /responses", respond, can_stream=True, opens_model=False),
    Route("POST", "/v1/responses/input_tokens /responses/input_tokens", count_input_tokens),
    Route("DELETE", "/v1/responses/{id} /responses/{id}", delete_response, opens_model=False),
    Route("POST", "/v1/embeddings", embed),
]
