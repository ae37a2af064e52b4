"""A chat in a tokenizer's template, and where each message's content then lies."""

import re
from typing import Any

from wordgeom.errors import WordgeomError, first_line
from wordgeom.text.annotated import Rendered, messages_of

_MARK = "\U0010fffd"  # for private use, so no template or text holds it


def rendered(chat: str, tokenizer: Any) -> Rendered:
    """Apply the template. It is applied again to marked contents, to find those."""
    if not getattr(tokenizer, "chat_template", None):
        raise WordgeomError(
            "the corpus holds chats, and this model's tokenizer has no chat template; give the "
            "messages' contents as plain text, or set tokenizer.chat_template"
        )
    contents = [(role, chat[start:stop]) for role, (start, stop) in messages_of(chat)]

    def applied(mark: str) -> str:
        messages = [{"role": role, "content": mark + text + mark} for role, text in contents]
        try:
            return str(tokenizer.apply_chat_template(messages, tokenize=False))
        except Exception as error:  # a template is a program, and can fail with any class
            raise WordgeomError(
                f"the chat template refuses the chat {chat[:60]!r}: {first_line(error)}"
            ) from error

    text, marked = applied(""), applied(_MARK)
    found = list(re.finditer(f"{_MARK}(.*?){_MARK}", marked, re.DOTALL))
    if marked.replace(_MARK, "") != text or [m[1] for m in found] != [c for _, c in contents]:
        raise WordgeomError(
            f"the chat template changes or drops a message of the chat {chat[:60]!r}, so its "
            "words cannot be found"
        )
    return Rendered(text, [match.start() - 2 * index for index, match in enumerate(found)])
