/* What MCP servers say, in the forms that Pawl keeps, and what Pawl says when they ask. Results share members
 * with what they are made from. */
#pragma once

#include "engine/value/value.h"

/* `listing`, which starts as NULL, with a page of tools/list added; mcp.h has its form. If `mirrors`, a tool
 * whose headers cannot be made is left out. */
val content_add_tools(arena *a, val listing, val page, bool mirrors);
/* The result of tools/call as text for a model. */
val content_text(arena *a, val result);
/* The result for a server's request, {"method", "params"}; NULL if Pawl has no such method. */
val content_answer(arena *a, val request, val settings);
