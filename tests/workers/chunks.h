/* Events of a chat-completions stream, for canned replies. */
#pragma once

#define EVENT(json) "data: " json "\n\n"
#define DELTA(members) EVENT("{'choices': [{'index': 0, 'delta': {" members "}}]}")
#define SAY(words) DELTA("'content': '" words "'")
#define CALL(members) DELTA("'tool_calls': [{" members "}]")
#define FINISH(reason) EVENT("{'choices': [{'index': 0, 'delta': {}, 'finish_reason': '" reason "'}]}")
#define USAGE(members) EVENT("{'choices': [], 'usage': {" members "}}")
#define DONE EVENT("[DONE]")
#define ANSWER(words) SAY(words) FINISH("stop") DONE
